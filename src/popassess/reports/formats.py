"""How numbers and names are spelt in a report."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from popassess.core.stretch import stretch

NBSP = "\N{NO-BREAK SPACE}"
MINUS = "\N{MINUS SIGN}"
NAME_WIDTH = 56
_MIN_FUNCTION_WIDTH = 12  # characters of a function's name that are worth showing
_MAX_LISTED = 24
_BRACKETED = re.compile(r"<[^<>]+>|\([^()]+\)")
_ABSOLUTE_PATH = re.compile(r"""(?<![^\s`'"(=])/[^\s`'"]+""")
_HIDDEN = {"<": "\0", "(": "\1"}


def number(value: float) -> str:
    """Three significant digits, or all whole ones."""
    if value == 0:
        return "0"
    decimals = max(0, 2 - math.floor(math.log10(abs(float(f"{value:.3g}")))))
    return (f"{value:,.{decimals}f}" if decimals < 8 else f"{value:.2e}").replace("-", MINUS)


def count(value: float) -> str:
    for size, word in ((1e12, "trillion"), (1e9, "billion"), (1e6, "million")):
        if value >= size:
            return f"{number(value / size)}{NBSP}{word}"
    return f"{value:,.0f}"


def counted(value: float, noun: str) -> str:
    return f"{count(value)}{NBSP}{noun}{'' if value == 1 else 's'}"


def seconds(value: float) -> str:
    for below, scale, unit in ((1e-6, 1e9, "ns"), (1e-3, 1e6, "µs"), (0.01, 1e3, "ms")):
        if 0 < abs(value) < below:
            return f"{number(value * scale)}{NBSP}{unit}"
    return f"{number(value)}{NBSP}s"


def cost_unit(largest_hours: float, of: str = "core") -> tuple[float, str]:
    """The factor from hours, and the unit, in which costs up to this one read well."""
    return (1, f"{of}-hours") if abs(largest_hours) >= 1 else (3600, f"{of}-seconds")


def cost(core_hours: float, dearest: float = 0, of: str = "core") -> str:
    """In the unit that suits `dearest`, so that the costs in one document can be compared."""
    factor, unit = cost_unit(max(core_hours, dearest), of)
    return f"{number(core_hours * factor)}{NBSP}{unit}"


def data_size(value: float) -> str:
    for size, unit in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if value >= size:
            return f"{number(value / size)}{NBSP}{unit}"
    return f"{value:.0f}{NBSP}B"


def percent(value: float, *marks: float) -> str:
    """Whole per cent, unless that would round onto 0, 100 or one of `marks`, such as a threshold."""
    onto_mark = any(round(value, 2) == mark != round(value, 3) for mark in (0, 1, *marks))
    return fine_percent(value) if onto_mark else f"{value:z,.0%}".replace("-", MINUS)


def fine_percent(value: float) -> str:
    return f"{value:z,.1%}".replace("-", MINUS)


def factor(value: float) -> str:
    """A ratio: 8 rather than 8.00."""
    text = number(value)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def times(value: float) -> str:
    return f"{number(value)}×"


def abridged(items: Iterable[str]) -> list[str]:
    """A list too long to read keeps its ends, and counts the rest."""
    listed = list(items)
    if len(listed) <= _MAX_LISTED:
        return listed
    return [*listed[:4], f"… ({len(listed) - 6:,} more) …", *listed[-2:]]


def signed(text: str) -> str:
    is_zero = not re.search("[1-9]", text)
    return text if is_zero or text.startswith(MINUS) else f"+{text}"


def printable(text: str) -> str:
    """Control characters, which XML forbids, and those that reverse the reading order become spaces."""
    return re.sub("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]", " ", text)


def short_name(name: str, width: int = NAME_WIDTH) -> str:
    """A long name without its template and function arguments, and then without its middle."""
    name = " ".join(printable(name).split())
    if _width(name) <= width:
        return name
    function, call = stretch(name)
    if function and call and (available := width - _width(name) + _width(function)) >= _MIN_FUNCTION_WIDTH:
        return short_name(function, available) + name.removeprefix(function)
    name = _without_arguments(name)
    if _width(name) <= width:
        return name
    kept = (width - 1) * len(name) // _width(name)
    return f"{name[: kept // 3]}…{name[kept // 3 - kept :]}"


def bare_name(name: str) -> str:
    """A C++ function as one speaks of it, without its return type and parameters. Other names stay."""
    name = stretch(name)[0] or name
    signature = re.fullmatch(
        r"(?:.* )?[*&]*(\S*[\w>])(?:\(…?\)(?: const)?|(?<=…>))",
        _without_arguments(printable(name).partition(" [with ")[0]),
    )
    return signature[1] if signature and "operator" not in name else name


def chart_label(name: str, width: int) -> str:
    function, call = stretch(name)
    if function and call:
        return f"before {call} in {short_name(bare_name(function), width - 8)}"
    return short_name(bare_name(name), width)


def path_frames(names: Sequence[str], most: int) -> list[str]:
    """A call path's short names. A long one keeps its first and its last frames."""
    frames = [short_name(bare_name(name), 36) for name in names]
    return frames if len(frames) <= most else [frames[0], "…", *frames[1 - most :]]


def shape(label: str) -> str:
    """A point's label with a proper multiplication sign."""
    return re.sub(r"(?<=\d)x(?=\d)", "×", label)


def place(file: str, line: int | None) -> str:
    name = PurePosixPath(file).name
    return f"{name}:{line}" if name and line else name


def path_end(path: str) -> str:
    """Enough of a path to tell runs apart, without the site's folders above it."""
    parts = PurePosixPath(path).parts
    return "/".join(("…", *parts[-3:])) if len(parts) > 3 else path


def without_folders(message: str) -> str:
    """A message for the code's owner, in which each absolute path is cut to its end."""
    return _ABSOLUTE_PATH.sub(lambda found: path_end(found[0]), message)


def _without_arguments(name: str) -> str:
    for _ in range(32):  # brackets nested deeper than this are cut like any other text
        name = _BRACKETED.sub(lambda found: _HIDDEN[found[0][0]], name)
    return name.replace("\0", "<…>").replace("\1", "(…)")


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
