"""anchor.xml: the definitions of metrics, regions and call paths."""

import re
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from popassess.core.call_tree import CallTree
from popassess.profiles.cube import limits
from popassess.profiles.cube.limits import DamageError, require_within
from popassess.profiles.cube.old_system import in_current_syntax
from popassess.profiles.cube.regions import Definition, completed
from popassess.profiles.cube.system import System, parse_system

_SYSTEM = re.compile(rb"<system[\s>]")


@dataclass(frozen=True)
class MetricDefinition:
    name: str
    member: str  # the stem of its .index and .data members
    layout: str  # INCLUSIVE or EXCLUSIVE along the call tree; anything else is a formula without data
    dtype: str


@dataclass(frozen=True)
class Anchor:
    attributes: dict[str, str]
    metrics: dict[str, MetricDefinition]
    tree: CallTree  # in document order, which is pre-order
    definitions: tuple[Definition, ...]  # by region of the tree
    defined_names: frozenset[str]  # also of the regions that never ran
    command: str
    system: System

    @property
    def roles(self) -> list[str]:
        return [each.role for each in self.definitions]


def parse_anchor(xml: bytes) -> Anchor:
    system = _SYSTEM.search(xml)
    if system is None or b"</cube>" not in xml[-1024:]:
        raise DamageError("anchor.xml is incomplete")
    definitions = xml[: system.start()]
    if b"<!DOCTYPE" in definitions:
        raise DamageError("anchor.xml declares a document type, which no Cube writer does")
    if b"\0" in definitions:  # the parser would take it for UTF-16, which spells a document type otherwise
        raise DamageError("anchor.xml holds null bytes")
    require_within(definitions.count(b"<cnode"), limits.CALL_PATHS, "call paths")
    require_within(definitions.count(b"<") - definitions.count(b"</"), limits.XML_ELEMENTS, "XML elements")
    try:
        root = ElementTree.fromstring(definitions.decode("utf-8", "replace") + "</cube>")
    except ElementTree.ParseError as error:
        raise DamageError(f"anchor.xml is not well-formed XML ({error})") from error

    called, parent = _call_paths(root)
    declared = {region.get("id"): region for region in root.iterfind("program/region")}
    number = {key: position for position, key in enumerate(dict.fromkeys(called))}
    if not number.keys() <= declared.keys():
        raise DamageError("a call path runs a region that is not defined")
    elements = [declared[key] for key in number]
    regions = completed([_definition(element) for element in elements])
    return Anchor(
        attributes={item.get("key", ""): item.get("value", "") for item in root.iterfind("attr")},
        metrics={metric.name: metric for metric in map(_metric, root.iter("metric"))},
        tree=CallTree(
            tuple(each.region() for each in regions),
            np.array([number[key] for key in called], dtype=np.int64),
            np.array(parent, dtype=np.int64),
        ),
        definitions=tuple(regions),
        defined_names=frozenset(element.findtext("name", "") for element in declared.values()),
        command=elements[0].findtext("mangled_name", "")
        if _words(elements[0], "paradigm") == "measurement"
        else "",
        system=parse_system(*in_current_syntax(xml, system.start())),
    )


def _call_paths(root: Element) -> tuple[list[str], list[int]]:
    """Each call path's region id and parent."""
    called: list[str] = []
    parents: list[int] = []
    pending = [(node, -1, 1) for node in reversed(root.findall("program/cnode"))]
    while pending:
        node, parent, depth = pending.pop()
        require_within(depth, limits.DEPTH, "levels in its call tree")
        pending.extend((child, len(called), depth + 1) for child in reversed(node.findall("cnode")))
        called.append(node.get("calleeId", ""))
        parents.append(parent)
    if not called:
        raise DamageError("it has no call paths")
    return called, parents


def _metric(element: Element) -> MetricDefinition:
    prefix = "ghost_" if element.get("viztype") == "GHOST" else ""
    return MetricDefinition(
        name=element.findtext("uniq_name", "").strip(),
        member=prefix + element.get("id", ""),
        layout=element.get("type", "EXCLUSIVE"),
        dtype=element.findtext("dtype", "").strip().upper(),
    )


def _definition(element: Element) -> Definition:
    paradigm = _words(element, "paradigm")
    if paradigm in ("", "unknown"):  # Score-P 1.3 and older
        paradigm = _words(element, "descr")
    line = element.get("begin", "")
    has_line = re.fullmatch(r"[1-9]\d{0,8}", line) is not None
    return Definition(
        name=element.findtext("name", ""),
        paradigm=paradigm,
        role=_words(element, "role"),
        file=element.get("mod", "") if has_line or paradigm == "compiler" else "",
        line=int(line) if has_line else None,
    )


def _words(element: Element, tag: str) -> str:
    """Writers differ in case, and between `file_io` and `file io`."""
    return element.findtext(tag, "").strip().lower().replace("_", " ")
