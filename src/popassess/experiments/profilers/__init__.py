"""Launchers that put a profiler between the scheduler and the program."""

from popassess.experiments.profilers.aps import Aps
from popassess.experiments.profilers.base import Profiler, Toolchain
from popassess.experiments.profilers.builtin import Builtin
from popassess.experiments.profilers.nsys import Nsys
from popassess.experiments.profilers.options import ProfilerOptions
from popassess.experiments.profilers.scorep import Scorep
from popassess.experiments.profilers.scorep.instrumentation import wrapper_variables
from popassess.experiments.profilers.vtune import Vtune


def make_profiler(options: ProfilerOptions, toolchain: Toolchain) -> Profiler:
    match options.profiler:
        case "builtin":
            return Builtin(toolchain)
        case "scorep":
            return Scorep(options.scorep, toolchain)
        case "vtune":
            return Vtune(options.vtune, toolchain)
        case "aps":
            return Aps(options.aps, toolchain)
        case "nsys":
            return Nsys(options.nsys, toolchain)


def build_environment(options: ProfilerOptions, *, baseline: bool = False) -> dict[str, str]:
    """Variables for the build step. A baseline build uses the same compilers, without instrumentation."""
    return wrapper_variables(options.scorep, baseline=baseline) if options.profiler == "scorep" else {}
