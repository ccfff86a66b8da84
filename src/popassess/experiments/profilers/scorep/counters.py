"""Which counters Score-P can read on a compute node.

An unavailable counter ends the program, a misspelt one gives an error message and a metric of nonsense, and
a Score-P without PAPI ignores PAPI's names. So a tiny instrumented program tries them first.
"""

import hashlib
import shlex
from collections.abc import Mapping

from popassess.collector.tools import output_of
from popassess.core.errors import InputError, PopassessError
from popassess.experiments.profilers.base import Launch, Toolchain
from popassess.experiments.profilers.scorep.profile import PROFILE, has_counters
from popassess.support.files import write_whole

_PAPI, _PERF, _RUSAGE = "SCOREP_METRIC_PAPI", "SCOREP_METRIC_PERF", "SCOREP_METRIC_RUSAGE"
VARIABLES = frozenset((_PAPI, _PERF))
_USUAL = (("PAPI_TOT_INS", "PAPI_TOT_CYC"), ("instructions", "cycles"))
_FIX = "Load the compiler that Score-P was built with, or set `counters: none` under `scorep:`."


def choose(toolchain: Toolchain, wanted: str | tuple[str, ...]) -> dict[str, str]:
    """Score-P's variables for the wanted counters. With `auto`, there may be none."""
    if not wanted:
        return {}
    candidates = _USUAL if isinstance(wanted, str) else (wanted,)
    script = "".join(_attempt(number, _variables(names)) for number, names in enumerate(candidates))
    probe = _build_probe(toolchain)
    trial = toolchain.trial(
        f"counters-{hashlib.sha256(script.encode()).hexdigest()[:8]}",
        lambda _: Launch(("sh", "-c", f"{script}true", probe)),
    )
    if not trial.succeeded:  # going on without counters would mix runs, once a later probe finds them
        raise PopassessError(
            f"The job that probes Score-P's counters failed (see {trial.folder}).\n{trial.log_tail}",
            trial.fix or "Correct what the log shows, or set `counters: none` under `scorep:`.",
        )
    for number, names in enumerate(candidates):
        profile = next(trial.folder.glob(f"counters-{number}-*/{PROFILE}"), None)
        if profile and has_counters(profile, names):
            return _variables(names)
    if wanted == "auto":
        return {}
    raise InputError(
        f"Score-P cannot read the counters {', '.join(wanted)} on a compute node (see {trial.folder}).\n"
        f"{trial.log_tail}".rstrip(),
        "Choose others from `papi_avail` or `perf list`, or set `counters: auto` under `scorep:`.",
    )


def _variables(names: tuple[str, ...]) -> dict[str, str]:
    grouped: dict[str, list[str]] = {}
    for name in names:
        grouped.setdefault(_source_of(name), []).append(name)
    return {source: ",".join(members) for source, members in grouped.items()}


def _source_of(name: str) -> str:
    if name.startswith("PAPI_") or "::" in name:
        return _PAPI
    return _RUSAGE if name.startswith("ru_") else _PERF


def _attempt(number: int, variables: Mapping[str, str]) -> str:
    assignments = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    return (
        f'own="counters-{number}-$(uname -n)-$$"; '  # each rank runs it alone
        f'{assignments} SCOREP_EXPERIMENT_DIRECTORY="$own" CUBEW_ZLIB_COMPRESSION=false "$0" 2>&1 '
        '| grep Error && rm -rf "$own"; '
    )


def _build_probe(toolchain: Toolchain) -> str:
    probe = toolchain.folder / "counter-probe"
    if not probe.exists():
        write_whole(toolchain.folder / "counter-probe.c", "int main(void) { return 0; }\n")
        compiler = output_of(toolchain, ["scorep-config", "--cc"], _FIX).split()
        words = ["scorep", "--mpp=none", "--thread=none", *compiler, "counter-probe.c", "-o", probe.name]
        output_of(toolchain, words, _FIX, toolchain.folder)
    return str(probe)
