"""ThreadSanitizer's reports, with their frames in the format that `archer.sh` asks for."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from popassess.core.correctness import Defect, Place
from popassess.experiments.checkers.base import Redactor

# A report that was cut short ends with the log.
_REPORT = re.compile(r"(?ms)^WARNING: ThreadSanitizer: ([^\n]+?) \(pid=\d+\)\n(.*?)(?=^={18}$|\Z)")
_CRASH = re.compile(r"(?:(?:FATAL|ERROR): ThreadSanitizer|ThreadSanitizer(?=:? CHECK failed)):? ([^\n(]+)")
_STACK = re.compile(r"(?m)^  (\S.*)\n((?:    .*\n)*)")
_FRAME = re.compile(r"(?m)^    #\d+ (.*)\t(.*):(\d+)\t(.*)$")
_ACCESS = re.compile(
    r"(?i)(?:previous )?((?:atomic )?(?:read|write)) of size \d+ at \S+ by (main thread|thread T\d+)"
)
_GLOBAL = re.compile(r"Location is global '(.+)' (?:of size|at 0x)")
_OUTLINED = re.compile(
    r"\.omp[_.].*|_*\._omp_fn.*"
)  # a parallel region's body; some compilers add its function
_RUNTIME = re.compile(
    r"lib([gi]?omp|archer|mpi|open-(pal|rte)|pmi|prrte|event|hwloc|uc[mpstc]\b|fabric|psm)|mca_|pmix_mca_"
)
_NOT_THE_USERS = re.compile(
    r"^/usr/include/|/include/c\+\+/|/compiler-rt/|/libsanitizer/|/sysdeps/|/lib/clang/"
)
_KINDS = {"data race": "data_race", "heap-use-after-free": "use_after_free"}  # the errors


class _Frame(NamedTuple):
    function: str
    file: str
    line: int
    module: str

    @property
    def is_users(self) -> bool:
        return bool(self.file) and not _NOT_THE_USERS.search(self.file) and not self.is_runtime

    @property
    def is_runtime(self) -> bool:
        return bool(_RUNTIME.match(PurePosixPath(self.module).name))


def parse_reports(log: str, rank: int, redactor: Redactor) -> Iterator[Defect]:
    """Those in which only MPI or the OpenMP runtime takes part are left out."""
    for title, body in _REPORT.findall(log):
        stacks = [(heading, _frames(text)) for heading, text in _STACK.findall(body)]
        accesses = [(found, frames) for heading, frames in stacks if (found := _ACCESS.match(heading))]
        telling = [frames for _, frames in accesses or stacks if frames][:2]
        if telling and all(map(_is_runtimes_own, telling)):
            continue
        places = [_place(found[1].lower(), found[2], frames, redactor) for found, frames in accesses]
        places = places or [_place("call", "", frames, redactor) for frames in telling]
        code = re.split(r" \(| on ", title)[0]
        named = _GLOBAL.search(body)
        variable = redactor.text(named[1]) if named and named[1] not in ("<null>", "??") else ""
        # The write is what makes a race, but the compiler can lose an access's line.
        first = min(
            places, key=lambda each: (not each.line, "write" not in each.action), default=Place(action="")
        )
        yield Defect(
            tool="archer",
            severity="error" if code in _KINDS else "warning",
            kind=_KINDS.get(code, "thread_misuse"),
            message=_race(places, variable) if code == "data race" else f"ThreadSanitizer reports: {title}.",
            file=first.file,
            line=first.line,
            ranks=(rank,),
            function=first.function
            or next((each.function for each in places if each.where == first.where), ""),
            variable=variable,
            code=code,
            places=tuple(places),
        )


def parse_crash(log: str, redactor: Redactor) -> str:
    """What ended the process, if the sanitiser saw it. A fault in the tool is not the program's."""
    if not (found := _CRASH.search(log)):
        return ""
    what, frames = found[1].partition(" on ")[0].strip(), _frames(log[found.end() :])
    if "ERROR" not in found[0] or not frames:
        return f"ThreadSanitizer failed ({what})"
    if "libarcher" in frames[0].module:
        return f"Archer itself crashed ({what}), which a newer Clang may not"
    place = _place("", "", frames, redactor)
    return f"the program crashed ({what})" + (f" at {place.where}" if place.line else "")


def _frames(text: str) -> list[_Frame]:
    return [
        _Frame(function.replace("<null>", ""), file.replace("<null>", ""), int(line), module)
        for function, file, line, module in _FRAME.findall(text)
    ]


def _is_runtimes_own(frames: Sequence[_Frame]) -> bool:
    """The first frame may be the sanitiser's stand-in for a function such as memcpy."""
    is_stand_in = not frames[0].is_users and not _OUTLINED.search(frames[0].function)
    return any(frame.is_runtime for frame in frames[: 1 + is_stand_in])


def _place(action: str, thread: str, frames: Sequence[_Frame], redactor: Redactor) -> Place:
    if not frames:  # the sanitiser had forgotten the earlier access's stack
        return Place(action=action, thread=thread)
    depth = next((n for n, frame in enumerate(frames) if frame.is_users), 0)
    return Place(
        action=action,
        function=redactor.text(_function(frames[depth:])),
        file=redactor.file(frames[depth].file),
        line=frames[depth].line or None,
        thread=thread,
    )


def _function(frames: Sequence[_Frame]) -> str:
    """The one whose source holds the first frame. Below a task lies whichever function happened to run it."""
    for frame in frames:
        if "omp_task" in frame.function and frame.function.startswith("."):
            break
        if (name := _OUTLINED.sub("", frame.function)) and not frame.is_runtime:
            return name if frame.file == frames[0].file else ""
    return ""


def _race(places: Sequence[Place], variable: str) -> str:
    accesses = (
        f"{'an' if each.action.startswith('a') else 'a'} {each.action}"
        + (f" at {each.where}" if each.line else f" in {each.function}" if each.function else "")
        for each in places
    )
    memory = f"the variable {variable}" if variable else "the same memory"
    return f"Two threads use {memory} with nothing to order them: {' and '.join(accesses)}."
