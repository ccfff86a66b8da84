"""Launchers that put a profiler between the scheduler and the program."""

from collections.abc import Callable, Mapping

from .base import Profiler, Workbench
from .builtin import Builtin
from .options import ProfilerOptions

_PROFILERS: Mapping[str, Callable[[ProfilerOptions, Workbench], Profiler]] = {
    "builtin": lambda _, workbench: Builtin(workbench),
}


def make_profiler(options: ProfilerOptions, workbench: Workbench) -> Profiler:
    return _PROFILERS[options.profiler](options, workbench)


def build_environment(options: ProfilerOptions, *, baseline: bool = False) -> dict[str, str]:
    return {}
