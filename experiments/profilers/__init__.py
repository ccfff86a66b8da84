"""Launchers that put a profiler between the scheduler and the program."""

from .aps import Aps
from .base import Profiler, Workbench
from .builtin import Builtin
from .nsys import Nsys
from .options import ProfilerOptions
from .scorep import Scorep
from .scorep.instrumentation import wrapper_variables
from .vtune import Vtune


def make_profiler(options: ProfilerOptions, workbench: Workbench) -> Profiler:
    match options.profiler:
        case "builtin":
            return Builtin(workbench)
        case "scorep":
            return Scorep(options.scorep, workbench)
        case "vtune":
            return Vtune(options.vtune, workbench)
        case "aps":
            return Aps(options.aps, workbench)
        case "nsys":
            return Nsys(options.nsys, workbench)


def build_environment(options: ProfilerOptions, *, baseline: bool = False) -> dict[str, str]:
    """Variables for the build step. A baseline build uses the same compilers, without instrumentation."""
    return wrapper_variables(options.scorep, baseline=baseline) if options.profiler == "scorep" else {}
