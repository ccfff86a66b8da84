"""What a TAU timer stands for, from its name and groups."""

import re
from functools import lru_cache
from pathlib import PurePosixPath

from popassess.core.call_tree import Region
from popassess.core.coverage import OUTSIDE_ANY_REGION, unnamed_code
from popassess.core.kind import Kind
from popassess.profiles.call_kinds import is_accelerator_call, kind_of_file_call, kind_of_mpi_call
from popassess.profiles.region_names import mpi_call

ROOT = Region(OUTSIDE_ANY_REGION)
# These only wrap a whole thread.
_WRAPPER = re.compile(
    r"\.TAU application|(int )?taupreload_main|\[PTHREAD\]|OpenMP_(Thread_Type|INITIAL_TASK)"
)
_REPEATING = re.compile(r"TAU_(SAMPLE|UNWIND|CALLSITE|PARAM|INTERMEDIATE)")
_SOURCE = re.compile(
    r"\[\{([^{}]*)\} *\{(\d{1,9})[^\[\]]*\]|\[OpenMP location: file:([^<]*) <(\d{1,9})[^\[\]]*\]"
)
_CONSTRUCT = re.compile(r"OpenMP_|[\w (]*(enter/exit|begin/end|fork/join|loop body)|omp_\w+_lock")
# As OMPT, the older collector interface and OPARI2 name them. The first that matches counts.
_OPENMP_KINDS = {
    Kind.OPENMP_MANAGEMENT: re.compile(
        r"OpenMP_((CREATE|SCHEDULE|STEAL|SUSPEND|FINISH)_TASK|Sync_Region_Reduction)"
        r"|[^:]*(fork/join|flush enter|task create)"
    ),
    Kind.OPENMP_BARRIER: re.compile(
        r"OpenMP_(\w*BARRIER|\w*TASK(WAIT|GROUP)|Sync_Region|IDLE)|[^:]*(barrier|taskwait) enter"
    ),
    Kind.OPENMP_LOCK: re.compile(
        r"OpenMP_(\w+_WAIT|Mutex_Waiting)|[^:]*(critical|atomic|ordered) enter|omp_\w+_lock"
    ),
}
_FORK = re.compile(r"(?i)OpenMP_PARALLEL_REGION|[^:]*parallel fork/join")
_TEAM_MEMBER = re.compile(r"(?i)OpenMP_IMPLICIT_TASK|[^:]*parallel begin/end")


def repeats_time(groups: str) -> bool:
    """Samples, call sites and parameters divide time that a timer already holds."""
    return _REPEATING.search(groups) is not None


def is_construct(region: Region) -> bool:
    return _CONSTRUCT.match(region.name) is not None and region.kind is not Kind.ACCELERATOR_API


def forks(region: Region) -> bool:
    """Whether this is a parallel region as its main thread sees it."""
    return _FORK.match(region.name) is not None


def is_team_member(region: Region) -> bool:
    return _TEAM_MEMBER.match(region.name) is not None


@lru_cache(maxsize=1 << 16)
def region_of(timer: str, groups: str = "") -> Region:
    if _WRAPPER.match(timer):
        return ROOT
    source = _SOURCE.search(timer)
    file, line = (source[1] or source[3] or "", int(source[2] or source[4])) if source else ("", 0)
    name = " ".join((timer[: source.start()] if source else timer).replace("[THROTTLED]", "").split())
    name = name.removesuffix(" C") or "(unnamed timer)"
    if name.startswith("UNRESOLVED "):
        return Region(unnamed_code(PurePosixPath(name.split()[1]).name))
    call = mpi_call(name)
    if not source and (call or name == "MPI Collective Sync" or re.fullmatch(r"MPIX?_\w+\(\)", name)):
        return Region(call or name.removesuffix("()"), kind_of_mpi_call(call or name))
    if is_accelerator_call(name) and (not source or name.startswith("Open")):
        return Region(name, Kind.ACCELERATOR_API)
    if _CONSTRUCT.match(name):
        kind = next((kind for kind, form in _OPENMP_KINDS.items() if form.match(name)), Kind.USEFUL)
        opens_team = bool(_FORK.match(name) or _TEAM_MEMBER.match(name))
        place = f" @{PurePosixPath(file).name}:{line}" if line else ""
        name = re.sub(r"\(.*\)", "", name) if name.startswith("OpenMP_") else name  # a function's parameters
        return Region(name + place, kind, file, line or None, opens_team)
    if not source and re.fullmatch(r"\w+\(\)", name) and "TAU_IO" in groups:
        return Region(name.removesuffix("()"), kind_of_file_call(name))
    if not source and re.match(r"pthread_|(\w+ )?shmem_", name):
        return Region(name, Kind.OTHER_RUNTIME)
    return Region(name, Kind.USEFUL, file if line else "", line or None)
