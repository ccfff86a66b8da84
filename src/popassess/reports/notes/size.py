"""The job size that a consultant recommends in place of the generated one: `2 nodes`, `64 cores`, `16x4`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from popassess.core.assessment import Assessment
from popassess.core.point import Point

_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_COUNT = rf"[1-9]\d{{0,2}}(?:,\d{{3}}){{1,2}}|[1-9]\d{{0,8}}|{'|'.join(_WORDS)}"
_TERM = re.compile(
    rf"\b(?:(?P<ranks>{_COUNT})(?: ranks?)? ?[x×] ?(?P<threads>{_COUNT})(?: threads?)?"
    rf"|(?P<count>{_COUNT}) ?(?:MPI |OpenMP )?(?P<unit>core|node|rank|thread|GPU)s?)\b",
    re.IGNORECASE,
)
_FILLING = re.compile(r"(?:[\s,.()]|\b(?:use|on|with|and|of|each)\b)*", re.IGNORECASE)


@dataclass(frozen=True)
class Size:
    text: str
    counts: dict[str, int]  # by the attribute of a point

    def fits(self, point: Point) -> bool:
        return point.size_known and all(getattr(point, name) == count for name, count in self.counts.items())


def parse_size(typed: str) -> Size | None:
    """None for text that says more than a size. A bare number counts cores."""
    text = _plain(typed).removesuffix(".")
    text += " cores" * bool(re.fullmatch(_COUNT, text))
    counts = {name: count for size in sizes_in(text) for name, count in size.counts.items()}
    is_only_a_size = counts and _FILLING.fullmatch(_TERM.sub("", text))
    return Size(re.sub(r"(?i)^use ", "", text), counts) if is_only_a_size else None


def sizes_in(prose: str) -> Iterator[Size]:
    for term in _TERM.finditer(_plain(prose)):
        if term["unit"]:
            yield Size(term[0], {f"{term['unit'].lower()}s": _number(term["count"])})
        else:
            yield Size(term[0], {name: _number(term[name]) for name in ("ranks", "threads")})


def recommending(size: Size | None, assessment: Assessment) -> Assessment:
    """With the fastest sound point of that size as its recommendation, or none if it was not measured."""
    if not (size and (advice := assessment.recommendation)):
        return assessment
    offered = {option.point for option in advice.options}
    fitting = [point for point in assessment.points if point.label in offered and size.fits(point)]
    best = min(fitting, key=lambda point: (bool(point.doubts), point.runtime_s), default=None)
    chosen = advice.model_copy(update={"point": best.label if best else ""})
    return assessment.model_copy(update={"recommendation": chosen})


def _plain(markdown: str) -> str:
    return " ".join(re.sub(r"[*`]", "", markdown).split())


def _number(text: str) -> int:
    return _WORDS.index(text.lower()) + 1 if text.isalpha() else int(text.replace(",", ""))
