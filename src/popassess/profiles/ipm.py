"""IPM's XML log, from versions 0.9 and 2. Its regions can be assessed with --focus.

IPM times no threads and none of the program's functions. Its counters include time in MPI and are not used.
The log is scanned for tags, not parsed as XML: IPM does not escape command lines, labels or variables.
"""

import math
import mmap
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from popassess.core.call_tree import Region
from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Profile
from popassess.profiles.call_kinds import is_accelerator_call, kind_of_file_call, kind_of_mpi_call
from popassess.profiles.flat import described
from popassess.profiles.mpi_times import Call, RankTimes, profile_of_ranks
from popassess.profiles.report_text import head

MAX_BYTES = 4 << 30
_FIX = "Copy the XML file again, or repeat the run."
_SIGN = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<ipm_job_profile\b")
_TAG = re.compile(
    rb"<(/?(?:task|region)|taskcopy|perf|host|cmdline|func|env(?=>OMP_NUM_THREADS=)|/ipm_job_profile)\b"
    rb'((?:\s+\w+="[^"\n]{0,4096}")*)\s*/?>([^<]{0,4096})'
)
_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')
_REST = "ipm_noregion"  # its times can be negative, and its calls are right
_SLACK, _SLACK_S = 0.02, 1e-4
_THREADED, _START_UP_CPU_S = 1.3, 1.0  # CPU time over elapsed time, and what may precede the clock's start


@dataclass
class _Span:
    """A task's whole run, or one of its regions."""

    runtime_s: float = 0.0
    mpi_s: float = 0.0
    calls: list[Call] = field(default_factory=list)


@dataclass
class _Task:
    rank: int
    size: int
    version: str
    run: _Span = field(default_factory=_Span)
    regions: dict[str, _Span] = field(default_factory=lambda: defaultdict(_Span))
    host: str = ""
    command: str = ""
    cpu_s: float = 0.0
    threads: int = 1


def recognises(path: Path) -> bool:
    return _SIGN.match(head(path)) is not None


def read(path: Path, shape: Shape) -> Profile:
    if path.stat().st_size > MAX_BYTES:
        raise ProfileError(
            f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB.", "Run with IPM_LOG=terse."
        )
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        tasks = sorted(_tasks(path, data), key=lambda task: task.rank)
    size = max((task.size for task in tasks), default=1)
    if len(tasks) != size or any(task.rank != rank for rank, task in enumerate(tasks)):
        raise ProfileError(
            f"{path} does not hold each of its {size} ranks once, but {len(tasks)} tasks.", _FIX
        )
    threads, warnings = _threads(tasks, shape)
    facts = {"profiler": f"IPM {tasks[0].version}", "command": tasks[0].command}

    def profile(label: str | None) -> Profile:
        ranks = [_times(path, task, task.run if label is None else task.regions[label]) for task in tasks]
        shaped = Shape(ranks=shape.ranks, threads=threads)
        return described(profile_of_ranks(path, "ipm", ranks, shaped), facts, warnings)

    labels = dict.fromkeys(label for task in tasks for label in task.regions if label != _REST)
    whole = replace(profile(None), timed_regions={label: partial(profile, label) for label in labels})
    if tasks[0].version.startswith("0."):
        return whole
    advice = f"give --focus {next(iter(labels))}" if labels else "mark a region with MPI_Pcontrol"
    message = f"IPM 2 does not time MPI_Init, so start-up counts as useful. To leave it out, {advice}."
    return described(whole, facts, {"start_up_included": message})


def _tasks(path: Path, data: mmap.mmap) -> Iterator[_Task]:
    task, inside, position = None, list[str](), 0
    while match := _TAG.search(data, position):
        position = match.end()
        tag, listed, text = (part.decode("latin-1").strip() for part in match.groups())
        attributes = dict(_ATTRIBUTE.findall(listed))
        try:
            if tag == "taskcopy":
                raise ProfileError(
                    f"{path} holds only some ranks' times.", "Run with an IPM that does not cluster."
                )
            if task is None and tag == "/ipm_job_profile":
                return
            if task is None and tag == "task":
                version = attributes.get("ipm_version", "")
                task = _Task(int(attributes["mpi_rank"]), int(attributes["mpi_size"]), version)
            elif task and tag == "/task" and task.run.runtime_s > 0 and not inside:
                yield task
                task = None
            elif task and tag not in ("task", "/task", "/ipm_job_profile"):
                _take(task, inside, tag, attributes, text)
            else:
                raise ValueError(tag)
        except (ValueError, LookupError) as error:
            raise ProfileError(
                f"{path} is damaged at the <{tag}> at byte {match.start():,}.", _FIX
            ) from error
    where = f"inside rank {task.rank}" if task else "before </ipm_job_profile>"
    raise ProfileError(f"{path} is cut: it ends {where}.", _FIX)


def _take(task: _Task, inside: list[str], tag: str, attributes: dict[str, str], text: str) -> None:
    """`inside` holds the labels of the open regions. A region's calls include those of its own regions."""
    if tag == "perf":
        task.run.runtime_s, task.run.mpi_s = _number(attributes["wtime"]), _number(attributes["mtime"])
        task.cpu_s = _number(attributes.get("utime", "0"))
        task.threads = int(attributes.get("omp_num_threads", task.threads))
    elif tag == "host":
        task.host = text
    elif tag == "cmdline":
        task.command = text
    elif tag == "env" and (threads := re.match(r"OMP_NUM_THREADS=(\d{1,5})", text)):
        task.threads = int(threads[1])
    elif tag == "region":
        inside.append(attributes["label"])
        if inside[-1] not in (_REST, *inside[:-1]):
            task.regions[inside[-1]].runtime_s += _number(attributes["wtime"])
            task.regions[inside[-1]].mpi_s += _number(attributes["mtime"])
    elif tag == "/region":
        inside.pop()
    elif tag == "func" and (kind := _kind(attributes["name"])):
        call = Call(Region(attributes["name"], kind), _number(text), _number(attributes["count"]))
        if inside[-1] not in inside[:-1]:
            task.regions[inside[-1]].calls.append(call)
        if len(inside) == 1:
            task.run.calls.append(call)


def _number(text: str) -> float:
    if not 0 <= (value := float(text)) < 1e30:
        raise ValueError(text)
    return value


def _kind(name: str) -> Kind | None:
    """None for IPM's names for time on other threads and on devices, such as @OMP_IDLE."""
    if name.startswith("MPI_"):
        return kind if (kind := kind_of_mpi_call(name)) is not Kind.MPI_STARTUP else Kind.MPI
    if name == "@CUDA_HOST_IDLE" or is_accelerator_call(name) or name.startswith(("cublas", "cufft")):
        return Kind.ACCELERATOR_API
    return None if name.startswith("@") else kind_of_file_call(name)


def _times(path: Path, task: _Task, span: _Span) -> RankTimes:
    listed = sum(call.seconds for call in span.calls if call.region.kind is Kind.MPI)
    in_files = sum(call.seconds for call in span.calls if call.region.kind.is_mpi) - listed
    # IPM 2 has a module for MPI-IO, whose time is not in `mtime`.
    mpi_s = span.mpi_s - in_files * (span.mpi_s > listed + in_files / 2)
    times = RankTimes(span.runtime_s, max(mpi_s, 0), span.calls, task.host)
    lists_all = list(task.regions) == [_REST]
    missing = mpi_s - listed
    if (abs(missing) if lists_all else -missing) > _SLACK * span.mpi_s + _SLACK_S:
        raise ProfileError(f"{path} is damaged: rank {task.rank}'s calls do not add up to its mtime.", _FIX)
    if times.useful_s < -_SLACK * span.runtime_s - _SLACK_S:
        raise ProfileError(
            f"{path} has rank {task.rank} in calls for longer than it ran, as when threads make them.",
            "Measure the run with `popassess record`.",
        )
    return times


def _threads(tasks: list[_Task], shape: Shape) -> tuple[int, dict[str, str]]:
    """Newer logs hold OMP_NUM_THREADS. In others, only the CPU time shows that there were threads."""
    stated = max(task.threads for task in tasks)
    busy = max((task.cpu_s - _START_UP_CPU_S) / task.run.runtime_s for task in tasks)
    if shape.threads or stated > 1 or busy < _THREADED:
        return shape.threads or max(stated, 1), {}
    threads = math.ceil(min(busy, 1024))
    message = (
        f"IPM does not record threads, but by their CPU time the ranks had at least {threads} each, "
        "which is assumed. Give the true number with --threads."
    )
    return threads, {"inferred_shape": message}
