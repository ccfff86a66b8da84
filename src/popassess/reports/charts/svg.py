"""The two SVG elements that charts are made of. Text stays text, so the viewer's fonts supply any script."""

import unicodedata
from collections.abc import Iterable, Sequence
from html import escape

from popassess.reports.formats import printable

XY = tuple[float, float]

INK, MUTED, FAINT = "#1d2329", "#5c6670", "#c3c9cf"
BLUE, ACCENT = "#2b6a9f", "#cc3311"
FONT_SIZE = 8.0
_WIDTHS = {  # of letters in DejaVu Sans, relative to the font's size
    0.29: "ijlIJ'",
    0.33: ".,:;/| \N{NO-BREAK SPACE}",
    0.39: "frt!()[]-",
    0.53: "csz?_*†",
    0.61: "aekovxyFLPTY",
    0.68: "ABCEKRSVXZ",
    0.78: "DGHNOQU&",
    0.84: "wM#+−×<=>^~",
    1.0: "mW%@…",
}
_WIDTH_OF = {letter: width for width, letters in _WIDTHS.items() for letter in letters}


def document(width: float, height: float, elements: Iterable[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}pt" height="{height:g}pt" '
        f'viewBox="0 0 {width:g} {height:g}" font-family="Lato, \'DejaVu Sans\', sans-serif" '
        f'font-size="{FONT_SIZE:g}" fill="{INK}" stroke-linejoin="round">'
        f'<path d="M0 0H{width:g}V{height:g}H0z" fill="#ffffff"/>{"".join(elements)}</svg>'
    )


def path(lines: Iterable[Sequence[XY]], fill: str = "none", **look: str | float) -> str:
    """One element for all, since the PDF takes its time by the element. Filled lines are closed."""
    end = "" if fill == "none" else "z"
    data = "".join("M" + "L".join(f"{x:.2f} {y:.2f}" for x, y in line) + end for line in lines)
    return f'<path d="{data}" fill="{fill}"{_attributes(look)}/>' if data else ""


def text(at: XY, words: str, *, upright: bool = False, **look: str | float) -> str:
    """`at` lies at half the height of the letters."""
    x, y = at
    baseline = y + 0.36 * float(look.get("font_size") or FONT_SIZE)
    turned = f' transform="rotate(-90 {x:.2f} {y:.2f})"' if upright else ""
    start = f'<text x="{x:.2f}" y="{baseline:.2f}"{turned}{_attributes(look)}>'
    return f"{start}{escape(printable(words), quote=False)}</text>" if words else ""


def text_width(words: str, font_size: float = FONT_SIZE) -> float:
    """About that in DejaVu Sans, the wider of the two fonts."""
    return font_size * sum(map(_letter_width, words))


def _letter_width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return 1.0
    return _WIDTH_OF.get(letter, 0.72 if letter.isupper() else 0.64)


def _attributes(look: dict[str, str | float]) -> str:
    return "".join(f' {name.replace("_", "-")}="{value}"' for name, value in look.items() if value)
