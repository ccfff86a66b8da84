"""Rewrites the system tree of Cube 4.0 and 4.1 in the syntax that later versions use."""

import re

_IS_OLD = re.compile(rb"<system>\s*<machine\s")
_OPENING = re.compile(
    rb'<(?P<tag>machine|node|process|thread)\s+[Ii]d="(?P<id>\d{1,9})"[^<>]*>\s*'
    rb"(?:<name>(?P<name>[^<]*)</name>\s*)?(?P<rank><rank>[^<]*</rank>)?"
)
_TAGS = {
    b"machine": b"systemtreenode",
    b"node": b"systemtreenode",
    b"process": b"locationgroup",
    b"thread": b"location",
}


def in_current_syntax(xml: bytes, start: int) -> tuple[bytes, int]:
    """The text that holds the system tree, and where in it the tree starts."""
    if not _IS_OLD.match(xml, start):
        return xml, start
    system = _OPENING.sub(_opening, xml[start:])
    for old, new in _TAGS.items():
        system = system.replace(b"</%s>" % old, b"</%s>" % new)
    return system, 0


def _opening(found: re.Match[bytes]) -> bytes:
    tag = found["tag"]
    head = b'<%s Id="%s"><name>%s</name>' % (_TAGS[tag], found["id"], found["name"] or b"")
    if _TAGS[tag] == b"systemtreenode":
        return head + b"<class>%s</class>" % tag
    return head + (found["rank"] or b"") + b"<type>%s</type>" % tag
