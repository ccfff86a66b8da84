"""Makes matplotlib's SVG plain. The PDF takes its time by the element, the style and the digit."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

_NAMESPACE = re.compile(r' xmlns(:xlink)?="[^"]*"')
_LONG_NUMBER = re.compile(r"(?<=\.\d\d)\d+")
_OF_THE_WHOLE = {
    "xmlns": "http://www.w3.org/2000/svg",
    "font-family": "Lato, 'DejaVu Sans', sans-serif",
    "stroke-linejoin": "round",
}
_DROPPED = ("id", "style", "font-family", "clip-path")  # no chart draws outside its axes


def simplify(svg: str) -> str:
    """One level of paths and texts, where neighbouring paths that look alike are one."""
    root = ElementTree.fromstring(
        _NAMESPACE.sub("", svg[svg.index("<svg") :], 2).replace("<use xlink:", "<use ")
    )
    markers = {f"#{path.get('id')}": path for path in root.iterfind(".//defs/path")}
    plain = Element("svg", root.attrib | _OF_THE_WHOLE)
    for shape in _shapes(root, markers):
        if len(plain) and shape.tag == "path" and _look(shape) == _look(plain[-1]):
            plain[-1].attrib["d"] += f" {shape.attrib['d']}"
        else:
            plain.append(shape)
    return ElementTree.tostring(plain, "unicode")


def _shapes(group: Element, markers: dict[str, Element]) -> Iterator[Element]:
    for each in group:
        if each.tag == "g":
            yield from _shapes(each, markers)
        elif each.tag == "use":
            outline = _moved(markers[each.attrib["href"]].attrib["d"], each)
            yield _plain(Element("path", d=outline, style=each.attrib["style"]))
        elif each.tag == "text" or each.get("d"):
            yield _plain(each)


def _moved(outline: str, to: Element) -> str:
    x, y = float(to.get("x", 0)), float(to.get("y", 0))
    return re.sub(r"(-?[\d.]+) (-?[\d.]+)", lambda at: f"{float(at[1]) + x:f} {float(at[2]) + y:f}", outline)


def _plain(shape: Element) -> Element:
    style = dict(part.split(": ", 1) for part in shape.get("style", "").split("; ") if part)
    attributes = {name: value for name, value in (shape.attrib | style).items() if name not in _DROPPED}
    if attributes.get("transform", "").startswith("rotate(-0 "):
        del attributes["transform"]
    plain = Element(
        shape.tag, {name: _LONG_NUMBER.sub("", " ".join(v.split())) for name, v in attributes.items()}
    )
    plain.text = shape.text
    return plain


def _look(shape: Element) -> dict[str, str]:
    return shape.attrib | {"d": shape.tag}
