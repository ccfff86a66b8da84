"""Every profiler that a study can name. To add one, write a subclass of `Profiler` and list it here."""

from popassess.experiments.profilers.aps import Aps
from popassess.experiments.profilers.base import Profiler
from popassess.experiments.profilers.builtin import Builtin
from popassess.experiments.profilers.extrae import Extrae
from popassess.experiments.profilers.nsys import Nsys
from popassess.experiments.profilers.scorep import Scorep
from popassess.experiments.profilers.vtune import Vtune

# A name is also the study file's key for that profiler's options.
PROFILERS: dict[str, type[Profiler]] = {
    "builtin": Builtin,
    "scorep": Scorep,
    "vtune": Vtune,
    "aps": Aps,
    "nsys": Nsys,
    "extrae": Extrae,
}
