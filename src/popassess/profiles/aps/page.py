"""The HTML page of `aps --report`. Its figures are in a JavaScript object after `var json=`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from popassess.core.errors import ProfileError
from popassess.profiles.aps.report import EXPORT, LEAST_MPI_TIME, Entry
from popassess.profiles.report_text import read_text

_START = re.compile(r"var +json *= *(?=\{)")
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:\\.|[^"\\])*+")|,(?=\s*[\]}])')
# The text summary's name for each key.
_INFO = {
    "APPLICATION_NAME": "Application",
    "NUM_RANKS": "Number of ranks",
    "RANKS_PER_NODE": "Ranks per node",
    "NUM_OMP_THREADS": "OpenMP threads number per rank",
    "HW_PLATFORM": "HW Platform",
    "NUM_LOGIC_CORE": "Logical core count per node",
    "STAT_FILES": "Used statistics",
}
_TIMES_IN_2020 = {"WALLCLOCK": "Elapsed Time", "MPI_TIME": "MPI Time", "MPI_IMBALANCE": "MPI Imbalance"}


def page_entries(path: Path) -> list[Entry]:
    """The page as the entries of the text summary of its run."""
    data = _load(path)
    objects = {key: value for key, value in data.items() if isinstance(value, dict)}
    info = objects.get("INFO", {})
    entries = [Entry(name, str(info[key])) for key, name in _INFO.items() if info.get(key)]
    for key, name in _TIMES_IN_2020.items():
        if value := objects.get(key, {}).get(f"{key}_VAL"):
            entries.append(Entry(name, str(value)))
    entries += _metrics(objects)
    if "MPI_TIME" not in objects and str(info.get("NUM_RANKS") or 1) == "1":  # a program without MPI
        entries.append(Entry("MPI Time", "0"))
    return entries


def _load(path: Path) -> dict[str, Any]:
    text = read_text(path)
    start = _START.search(text)
    if start is None:
        raise ProfileError(f"{path} is an HTML page of APS without the summary's figures.", EXPORT)
    script = _STRING_OR_TRAILING_COMMA.sub(lambda match: match[1] or "", text[start.end() :])
    try:
        return dict(json.JSONDecoder(strict=False).raw_decode(script)[0])
    except (ValueError, RecursionError) as error:
        raise ProfileError(f"{path} is an APS page that is damaged or cut short.", EXPORT) from error


def _metrics(objects: dict[str, dict[str, Any]]) -> Iterator[Entry]:
    """Later releases give each metric a name, a value, a unit and its extremes over the ranks."""
    elapsed = objects.get("ELAPSED_TIME", {}).get("value")
    for key, metric in objects.items():
        name, value = metric.get("name"), metric.get("formattedValue", metric.get("value"))
        if not isinstance(name, str) or value is None or key == "MPI_TIME_PERC":
            continue
        unit = f"{metric.get('formattedUnit', metric.get('unit', ''))} {metric.get('postfix', '')}".strip()
        if key.startswith("MPI_HOTSPOT") and unit.startswith("%"):
            if not (isinstance(value, int | float) and isinstance(elapsed, int | float)):
                continue
            value, unit = f"{value / 100 * elapsed:.6f}", "s"
        yield Entry(name, f"{value} {unit}".strip())
        if key == "MPI_TIME" and str(metric.get("minValueSource")).startswith("Rank"):
            yield Entry(LEAST_MPI_TIME, str(metric.get("minValue", "")))
