"""The JSON of DLB's TALP, from version 3.3 on."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.core.profile import Profile
from popassess.profiles.report_text import head_and_tail, read_text
from popassess.profiles.talp.before_3_5 import Efficiencies, RawTimes, from_efficiencies, from_raw_times
from popassess.profiles.talp.recomputed import from_times, partial_output
from popassess.profiles.talp.region import FIX, to_profile
from popassess.profiles.talp.times import Times

_SIGN = re.compile(rb'"(dlbversion|popmetrics|popraw|nodeavg|elapseduseful)"\s*:')
_WHOLE_RUN = ("Global", "Application", "MPI Execution")  # its name in 3.5 and later, 3.5a, and before
_NOT_A_NUMBER = re.compile(r'(?<=": )-?(nan|inf)\b')  # how printf writes 0 / 0, which is no JSON

_Json = dict[str, Any]
_Model = TypeVar("_Model", bound=BaseModel)


def recognises(path: Path) -> bool:
    text = head_and_tail(path)
    return (path.suffix.lower() == ".json" or b"{" in text[:8]) and _SIGN.search(text) is not None


def read(path: Path, shape: Shape) -> Profile:
    """TALP counts its own ranks and CPUs. Only the default summary of 3.3 and 3.4 needs `shape`."""
    data = _load(path)
    regions: dict[str, Callable[[], Profile]]
    if "Application" in data:
        regions = {name: partial(_region, path, data, name) for name in _object(data["Application"])}
    else:
        names = _by_name(data, "popMetrics") | _by_name(data, "popRaw")
        regions = {name: partial(_region_before_3_5, path, data, name, shape) for name in names}
    whole = next((name for name in _WHOLE_RUN if name in regions), None)
    if whole is None:
        raise ProfileError(f"{path} is TALP output without the POP metrics of the whole run.", FIX)
    return replace(regions[whole](), timed_regions=regions)


def _load(path: Path) -> _Json:
    try:
        return _object(json.loads(_NOT_A_NUMBER.sub("null", read_text(path))))
    except (ValueError, RecursionError) as error:
        raise ProfileError(f"{path} is not valid JSON: {error}.", FIX) from error


def _region(path: Path, data: _Json, name: str) -> Profile:
    fields = _object(data.get("resources")) | _object(data["Application"][name])
    times = _validated(Times, fields, path, name)
    if "processInfo" in data and times.is_one_of_several_processes:
        raise partial_output(path)
    version = str(data.get("dlbVersion", ""))[:40]
    release = re.match(r"v?([0-9]+(?:\.[0-9]+)*)", version)
    numbers = tuple(map(int, release[1].split("."))) if release else ()
    return to_profile(path, from_times(path, times, numbers), version)


def _region_before_3_5(path: Path, data: _Json, name: str, shape: Shape) -> Profile:
    printed, raw = _by_name(data, "popMetrics").get(name, {}), _by_name(data, "popRaw").get(name)
    if raw:
        region = from_raw_times(path, _validated(RawTimes, printed | raw, path, name))
    else:
        processes = _by_name(data, "region").get(name, {}).get("process")
        if processes and isinstance(processes, list):  # --talp-summary=process lists every rank
            shape = Shape(ranks=len(processes), threads=shape.threads)
        region = from_efficiencies(path, _validated(Efficiencies, printed, path, name), shape)
    return to_profile(path, region, "3.3 or 3.4")


def _object(value: Any) -> _Json:
    return value if isinstance(value, dict) else {}


def _by_name(data: _Json, section: str) -> dict[str, _Json]:
    entries = data.get(section)
    objects = map(_object, entries if isinstance(entries, list) else [])
    return {str(entry["name"]): entry for entry in objects if "name" in entry}


def _validated(model: type[_Model], fields: _Json, path: Path, name: str) -> _Model:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise ProfileError(
            f"{path} has no usable {first['loc'][0]} for {name!r}: {first['msg']}.", FIX
        ) from error
