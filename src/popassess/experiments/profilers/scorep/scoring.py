"""A filter and a buffer size, from `scorep-score` and the trial run's profile."""

import math
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from popassess.collector.tools import output_of
from popassess.core.errors import InputError, PopassessError
from popassess.experiments.profilers.base import Toolchain
from popassess.experiments.profilers.scorep.options import ScorepOptions
from popassess.support.files import write_whole

LEAST_MEMORY_MB = 256  # reserved, but not touched until it is needed
_MAX_MEMORY_MB = 4000  # Score-P's own limit is just under 4 GiB
_HEADROOM = 2  # larger points send more messages than the trial did
# Wider than the default of 1% and 1 us, since a function's visits shorten as the series scales up.
_SELECTION = "bufferpercent=0.1,timepervisit=5,type=usr"
_ESTIMATE = re.compile(r"\(SCOREP_TOTAL_MEMORY\):\s+(\d+) ?(bytes|kB|MB|GB|TB|PB)")
_UNITS = ("bytes", "kB", "MB", "GB", "TB", "PB")
_FIX = "Use Score-P 7 or later, or set `filter: none` and `total_memory` under `scorep:`."


def write_filter(toolchain: Toolchain, options: ScorepOptions, profile: Path | None) -> Path | None:
    """What the profile suggests, then the study's own rules: the last rule that matches wins."""
    text = _suggested(toolchain, profile) if profile else ""
    for keyword, patterns in (("EXCLUDE", options.exclude), ("INCLUDE", options.include)):
        if patterns:
            escaped = " ".join(re.sub(r"([\s#])", r"\\\1", pattern) for pattern in patterns)
            text += f"\nSCOREP_REGION_NAMES_BEGIN\n  {keyword} {escaped}\nSCOREP_REGION_NAMES_END\n"
    if not text:
        return None
    path = toolchain.folder / "regions.filter"
    write_whole(path, text)
    return path


def _suggested(toolchain: Toolchain, profile: Path) -> str:
    with tempfile.TemporaryDirectory(dir=toolchain.folder) as scratch:
        output_of(toolchain, ["scorep-score", "-g", _SELECTION, str(profile)], _FIX, Path(scratch))
        text = (Path(scratch) / "initial_scorep.filter").read_text(encoding="utf-8", errors="replace")
    return text if re.search(r"^\s*MANGLED ", text, re.MULTILINE) else ""


def trace_megabytes(
    toolchain: Toolchain, profile: Path, filter_file: Path | None, counters: Mapping[str, str]
) -> float:
    """The memory that one rank needs to hold its whole trace."""
    count = sum(len(names.split(",")) for names in counters.values())
    filtering = ["-f", str(filter_file)] if filter_file else []
    report = output_of(toolchain, ["scorep-score", "-c", str(count), *filtering, str(profile)], _FIX)
    write_whole(toolchain.folder / "score.txt", report)
    megabytes = estimate_in(report)
    if megabytes > _MAX_MEMORY_MB:
        raise InputError(
            f"A trace would need {megabytes / 1024:.1f} GB on one rank, more than Score-P can hold, and "
            f"flushing it would distort the run (see {toolchain.folder / 'score.txt'}).",
            "Shorten the run, add patterns to `exclude` under `scorep:`, or set `trace: false`.",
        )
    return megabytes


def estimate_in(report: str) -> float:
    found = _ESTIMATE.search(report)
    if not found:
        raise PopassessError(f"scorep-score gave no estimate of memory:\n{report[:500]}", _FIX)
    return int(found[1]) * 1024.0 ** (_UNITS.index(found[2]) - _UNITS.index("MB"))


def total_memory(trace_mb: float, threads: int) -> str:
    return f"{min(LEAST_MEMORY_MB + math.ceil(_HEADROOM * threads * trace_mb), _MAX_MEMORY_MB)}M"
