"""Reads the notes. Only text under a heading that is known to be public is ever kept."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from popassess.core.errors import InputError
from popassess.core.record import Notice
from popassess.reports.notes import markdown
from popassess.reports.notes.size import Size, parse_size

NOTES_FILE = "notes.md"
MAX_CHARACTERS = 200_000
PROSE = ("answer", "summary", "background", "conclusions")
_ABOUT_FINDINGS = ("finding", "drop", "add")
_SINGLE = ("title", "where", "gain", "position")
ILLUSTRATED = ("evidence", "cause", "action")  # the fields that may hold an image
_SPELLINGS = {"conclusion": "conclusions", "reword": "finding"}
_SIZE_HEADING = re.compile(r"[*_]*(?:recommended |job )*size[*_:]*", re.IGNORECASE)
_PRIVATE = ("internal", "private", "confidential")
_ABOUT_PRIVATE = ("note", "notes", "remark", "remarks", "comment", "comments", "only", "use", "section")
_QUOTED = 60  # characters of the notes that a warning repeats
_UNMARKED = 99  # the level of a private mark without a #: any real heading ends it

# What comes along unseen with pasted text: a terminal's colours, control characters, marks of no width.
_UNSEEN = re.compile(
    "\x1b\\[[0-9;:]*[A-Za-z]|\x1b\\(B|[\0-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
)
_COMMENT = re.compile(r"<![-–—]+.*?(?:[-–—]>|(?P<open>\Z))", re.DOTALL)  # word processors turn -- into a dash
_HASHES = re.compile(r"[\s>]*([#＃]+)(?!\d)\s*(.*)")
_UNDERLINE = re.compile(r"\s*(={2,}|-{2,})\s*")
_FENCE = re.compile(r"\s*(```|~~~)")
_FIELD = re.compile(
    r"[-*\s]*(title|where|evidence|cause|action|gain|position)[*\s]*:(?:\*\*)?\s*(.*)", re.IGNORECASE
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
    size: Size | None = None  # the one to recommend
    notices: list[Notice] = field(default_factory=list)

    @property
    def image_addresses(self) -> list[str]:
        """In the text that is published, each once."""
        texts = list(self.prose.values())
        for note in (*self.reworded.values(), *self.added.values()):
            texts += [note.comment, *(note.fields.get(name, "") for name in ILLUSTRATED)]
        return list(dict.fromkeys(address for text in texts for address in markdown.image_addresses(text)))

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
    passages: dict[tuple[str, str], list[_Block]] = {}
    for kind, subject, block in _public_blocks(_without_comments(text, notes), notes):
        passages.setdefault((kind, subject), []).append(block)
    for (kind, subject), blocks in passages.items():
        body = "\n\n".join(filter(None, ("\n".join(block.body).strip("\n") for block in blocks))).rstrip()
        line = blocks[0].line
        if kind == "drop":
            notes.dropped.append(subject)
        if kind in ("drop", "finding") and ("drop", subject) in passages:
            if body:
                notes.warn(
                    line,
                    f"`{subject[:_QUOTED]}` is dropped, so the text under this heading is left out. "
                    "Put it under `# Conclusions` or `# Internal`.",
                )
        elif kind == "size" and body:
            notes.size = parse_size(body)
            if not notes.size:
                notes.warn(line, "this is no job size. Write only one, such as 2 nodes, 64 cores or 16x4.")
        elif kind in PROSE and body:
            notes.prose[kind] = body
            _warn_of_unprinted(body, line, notes)
        elif kind == "add" or body:
            note = _finding_note(body, line, notes)
            (notes.added if kind == "add" else notes.reworded)[subject] = note
            _warn_of_unprinted(note.comment, line, notes)
    return notes


def give_the_same_report(old: str, new: str) -> bool:
    """Whether two texts differ only in what is never published, such as internal remarks."""
    try:
        before, after = (
            (notes.prose, notes.reworded, list(notes.added.items()), notes.dropped, notes.size)
            for notes in map(parse_notes, (old, new))
        )
    except InputError:
        return False
    return before == after


def _warn_of_unprinted(text: str, heading_line: int, notes: Notes) -> None:
    for line, reason in markdown.unprinted(text):
        notes.warn(heading_line, f"text under this heading is lost: `{line.strip()[:_QUOTED]}` {reason}")


def _without_comments(text: str, notes: Notes) -> list[str]:
    text = "\n".join(line.rstrip() for line in _UNSEEN.sub("", text).replace("\xa0", " ").splitlines())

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
        elif block.level == _UNMARKED or not _is_private(block.heading, likeness=1):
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


def _is_private(line: str, likeness: float = 0.8) -> bool:
    """True of `Internal`, `**interal notes**` and `Internal: ...`, but not of `Internal buffers overflow`."""
    words = re.findall(r"[^\W\d_]+", re.split(r"[:\])]| [-–—] |\b ?\(", line, maxsplit=1)[0].lower())
    if not words or not set(words[1:]) <= set(_ABOUT_PRIVATE) or words[0] in ("interval", "external"):
        return False
    return bool(difflib.get_close_matches(words[0], _PRIVATE, 1, likeness))


def _meaning(heading: str) -> tuple[str, str]:
    """The kind of a public heading and what it is about; no kind for any other heading."""
    if _SIZE_HEADING.fullmatch(heading.strip()):
        return "size", ""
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
        f"`{block.heading[:_QUOTED]}` is not a known heading, so the text under it is left out. "
        "Use Summary, Size, Background, Conclusions, Finding ID, Drop ID, Add TITLE or Internal."
    )


def _continues(name: str, so_far: list[str], line: str) -> bool:
    """A place is one line, and an image is no part of a field that cannot show it."""
    if not line or (name == "where" and any(so_far)):
        return False
    return name in ILLUSTRATED or not line.startswith("![")


def _finding_note(body: str, heading_line: int, notes: Notes) -> FindingNote:
    """A field runs from `Name:` to the next field or empty line. Prose that is given again continues."""
    lines: dict[str, list[str]] = {}
    comment = []
    name = None
    for line in body.split("\n"):
        if found := _FIELD.fullmatch(line):
            name = found[1].lower()
            if name in _SINGLE and any(lines.pop(name, ())):
                notes.warn(heading_line, f"`{name.title()}:` is given again, and only the last counts.")
            lines.setdefault(name, []).append(found[2])
        elif name and _continues(name, lines[name], line.strip()):
            lines[name].append(line.strip())
        else:
            name = None
            comment.append(line)
    fields = {name: " ".join(filter(None, parts)) for name, parts in lines.items()}
    if not re.fullmatch(r"[1-9]\d{0,3}\.?|", position := fields.pop("position", "")):
        raise InputError(
            f"{NOTES_FILE}, under line {heading_line}: "
            f"`Position: {position[:_QUOTED]}` is not a place in the list.",
            "Write 1, 2, 3..., and leave an empty line before any comment.",
        )
    given = {name: text for name, text in fields.items() if text}
    return FindingNote(given, "\n".join(comment).strip("\n"), int(position.rstrip(".")) if position else None)
