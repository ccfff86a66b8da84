"""Reads the notes. Only text under a heading that is known to be public is ever kept."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...core.errors import InputError
from ...core.record import Notice

NOTES_FILE = "notes.md"
MAX_CHARACTERS = 200_000
PROSE = ("summary", "background", "conclusions")
_ABOUT_FINDINGS = ("finding", "drop", "add")
_SPELLINGS = {"conclusion": "conclusions", "reword": "finding"}
_PRIVATE = ("internal", "private", "confidential")
_ABOUT_PRIVATE = ("note", "notes", "remark", "remarks", "comment", "comments", "only", "use", "section")
_UNMARKED = 99  # the level of a private mark without a #: any real heading ends it

_COMMENT = re.compile(r"<![-–—]+.*?(?:[-–—]>|(?P<open>\Z))", re.DOTALL)  # word processors turn -- into a dash
_HASHES = re.compile(r"[\s>]*([#＃]+)(?!\d)\s*(.*)")
_UNDERLINE = re.compile(r"\s*(={2,}|-{2,})\s*")
_FENCE = re.compile(r"\s*(```|~~~)")
_FIELD = re.compile(
    r"[-*\s]*(title|evidence|cause|action|gain|position)[*\s]*:(?:\*\*)?\s*(.*)", re.IGNORECASE
)


@dataclass(frozen=True)
class FindingNote:
    """`fields` replace the generated wording; `comment` is the rest of the text."""

    fields: dict[str, str]
    comment: str
    position: int | None = None


@dataclass
class Notes:
    prose: dict[str, str] = field(default_factory=dict)
    reworded: dict[str, FindingNote] = field(default_factory=dict)  # by finding id
    added: dict[str, FindingNote] = field(default_factory=dict)  # by title
    dropped: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    def warn(self, line: int, problem: str) -> None:
        self.notices.append(Notice(code="notes_left_out", message=f"{NOTES_FILE}, line {line}: {problem}"))


@dataclass
class _Block:
    line: int
    level: int
    heading: str
    body: list[str] = field(default_factory=list)


def parse_notes(text: str) -> Notes:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{NOTES_FILE} is longer than {MAX_CHARACTERS:,} characters.", "Shorten it.")
    notes = Notes()
    bodies: dict[tuple[str, str], str] = {}
    for kind, subject, block in _public_blocks(_without_comments(text, notes), notes):
        bodies[kind, subject] = (
            "\n".join([bodies.get((kind, subject), ""), "", *block.body]).rstrip().lstrip("\n")
        )
    for (kind, subject), body in bodies.items():
        if kind == "drop":
            notes.dropped.append(subject)
        elif kind == "add":
            notes.added[subject] = _finding_note(body)
        elif kind == "finding" and body.strip():
            notes.reworded[subject] = _finding_note(body)
        elif body.strip():
            notes.prose[kind] = body
    return notes


def _without_comments(text: str, notes: Notes) -> list[str]:
    text = "\n".join(line.rstrip() for line in text.removeprefix("\ufeff").replace("\xa0", " ").splitlines())

    def blank(comment: re.Match[str]) -> str:
        if comment["open"] is not None:
            line = text.count("\n", 0, comment.start()) + 1
            notes.warn(line, "this comment is not closed with -->, so the rest of the file is left out.")
        # A comment that swallows the Internal heading must not publish the remarks after it.
        return "\n".join(line if _is_bare_internal(line) else "" for line in comment[0].split("\n"))

    return _COMMENT.sub(blank, text).split("\n")


def _is_bare_internal(line: str) -> bool:
    return re.findall(r"\w+", line.lower()) == ["internal"] and "#" in line and "<!" not in line


def _public_blocks(lines: list[str], notes: Notes) -> Iterator[tuple[str, str, _Block]]:
    preamble, *blocks = _split(lines)
    if "".join(preamble.body).strip():
        notes.warn(1, "text above the first heading is left out. Put it under `# Summary` or `# Internal`.")
    hidden_below = None  # the level of the heading whose subsections are hidden with it
    for block in blocks:
        kind, subject = _meaning(block.heading)
        if hidden_below is not None and block.level > hidden_below:
            if kind:
                notes.warn(
                    block.line, f"`{kind}` is a subsection of a part that is left out. Use a single #."
                )
            continue
        if hidden_below is not None and kind == "add" and block.heading[0].islower():
            notes.warn(
                block.line, "this may be a comment in a pasted script. To add a finding, write `# Add`."
            )
            continue
        hidden_below = None if kind else block.level
        if kind:
            yield kind, subject, block
        elif block.level == _UNMARKED or not _is_private(block.heading):
            notes.warn(block.line, _why_hidden(block))


def _split(lines: list[str]) -> list[_Block]:
    """Cut at whatever may have been meant as a heading."""
    blocks = [_Block(1, 0, "")]
    fences = [index for index, line in enumerate(lines) if _FENCE.match(line)]
    fences = [] if len(fences) % 2 else fences  # with one missing, any pair may span a heading
    in_code = {i for start, end in zip(fences[::2], fences[1::2], strict=True) for i in range(start, end + 1)}
    underline = None
    for index, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        hashes, underlined = _HASHES.match(line), _UNDERLINE.fullmatch(following)
        is_text = index in in_code and not (hashes and _is_private(line))
        if hashes and not is_text:
            blocks.append(_Block(index + 1, len(hashes[1]), re.sub(r"\s#+$", "", hashes[2])))
        elif underlined and line.strip() and not is_text:
            blocks.append(_Block(index + 1, 1 if "=" in underlined[1] else 2, line.strip()))
            underline = index + 1
        elif _is_private(line) and not is_text:
            blocks.append(_Block(index + 1, _UNMARKED, line.strip()))
        elif index != underline:
            blocks[-1].body.append(line)
    return blocks


def _is_private(line: str) -> bool:
    """True of `Internal`, `**interal notes**` and `Internal: ...`, but not of `Internal buffers overflow`."""
    words = re.findall(r"[^\W\d_]+", re.split(r"[:\])]| [-–—] |\b ?\(", line, maxsplit=1)[0].lower())
    if not words or not set(words[1:]) <= set(_ABOUT_PRIVATE) or words[0] in ("interval", "external"):
        return False
    return bool(difflib.get_close_matches(words[0], _PRIVATE, 1, 0.8))


def _meaning(heading: str) -> tuple[str, str]:
    """The kind of a public heading and what it is about; no kind for any other heading."""
    found = re.fullmatch(r"[*_]*([a-z]+)(?: finding\b)?[*_]*(?:[\s:]+(.*))?", heading.strip(), re.I | re.S)
    word, subject = (found[1].lower(), (found[2] or "").strip()) if found else ("", "")
    kind = _SPELLINGS.get(word, word)
    if kind in PROSE and not subject:
        return kind, ""
    if kind in _ABOUT_FINDINGS and subject and not any(map(_is_private, re.split(r"[(\[]", subject))):
        return kind, subject if kind == "add" else subject.strip("`\"'“”")
    return "", ""


def _why_hidden(block: _Block) -> str:
    if block.level == _UNMARKED:
        return "this looks like an internal remark, so the text from here to the next heading is left out."
    return (
        f"`{block.heading[:60]}` is not a known heading, so the text under it is left out. "
        "Use Summary, Background, Conclusions, Finding ID, Drop ID, Add TITLE or Internal."
    )


def _finding_note(body: str) -> FindingNote:
    """A field runs from `Name:` to the next field or empty line."""
    fields: dict[str, str] = {}
    comment = []
    name = None
    for line in body.split("\n"):
        if found := _FIELD.fullmatch(line):
            name = found[1].lower()
            fields[name] = found[2]
        elif name and line.strip():
            fields[name] += f" {line.strip()}"
        else:
            name = None
            comment.append(line)
    if not re.fullmatch(r"[1-9]\d{0,3}\.?|", position := fields.pop("position", "")):
        raise InputError(
            f"{NOTES_FILE}: `Position: {position}` is not a place in the list.", "Write 1, 2, 3..."
        )
    given = {name: text for name, text in fields.items() if text}
    return FindingNote(given, "\n".join(comment).strip("\n"), int(position.rstrip(".")) if position else None)
