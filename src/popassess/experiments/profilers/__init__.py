"""Launchers that put a profiler between the scheduler and the program. `registry` lists them."""

from popassess.experiments.profilers.base import Instrumentation, Profiler, Toolchain
from popassess.experiments.profilers.options import ProfilerOptions


def make_profiler(options: ProfilerOptions, toolchain: Toolchain) -> Profiler:
    return options.profiler_type(toolchain, options.options_of(options.profiler))


def instrumentation(options: ProfilerOptions, *, baseline: bool = False) -> Instrumentation:
    """What the profiler adds to the build step. A baseline has the same compilers, but no instrumentation."""
    return options.profiler_type.instrumentation(options.options_of(options.profiler), baseline=baseline)
