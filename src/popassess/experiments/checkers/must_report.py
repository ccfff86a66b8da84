"""MUST_Output.json."""

import html
import json
import re
from collections.abc import Iterator, Sequence

from pydantic import BaseModel, Field, ValidationError

from popassess.core.correctness import Defect, Place, Severity
from popassess.experiments.checkers.base import Redactor

_MAX_MESSAGE = 700  # characters; a derived type's history can fill pages
_SEVERITIES: dict[str, Severity] = {"Warning": "warning", "Information": "note"}
# By `error_id`. The first match counts.
_KINDS = {
    "DEADLOCK": "deadlock",
    "TYPEMATCH_LENGTH": "length_mismatch",
    "TYPEMATCH": "type_mismatch",
    "COLLECTIVE_|COUNTS_ARRAYS_DIFFER": "collective_mismatch",
    "OVERLAPPED": "buffer_overlap",
    "LEAK": "leak",
    "MESSAGE_LOST": "lost_message",
    "DATARACE": "data_race",
    "THREAD|OPENMP": "thread_support",
    "ERROR_(INTEGER|POINTER|COMM_|DATATYPE|GROUP|OPERATION|ROOT|RANK|MPI_IN_PLACE)": "invalid_argument",
}
_MESSAGE_START = re.compile(r'\{\s*"type"\s*:')
_TAG = re.compile(r"</?(?:a|b|i|p|br|ul|li)\b[^<>]*>")
_ABOUT_GRAPHS = re.compile(
    r"(?s)\s*A graphical representation of this situation.*?(?:</a>\.|The graph shows[^.]*\.)"
)
_CLONE = re.compile(r"\.(_omp_fn|omp_outlined|constprop|isra|part|cold).*")  # a compiler's part of a function
_NOT_THE_USERS = re.compile(r"^/usr/include/|/include/c\+\+/|/(sysdeps|csu|nptl)/|/ompi/mpi/")


class _Frame(BaseModel):
    function: str = ""
    file: str = ""
    line: int | None = None


class _Call(BaseModel):
    call: str = ""
    stacktrace: list[_Frame] | None = None
    rank: int | None = None  # of a reference
    ranks: list[int] = []  # of a message


class _Message(BaseModel):
    type: str
    error_id: str = ""
    text: str = ""
    origin: _Call = Field(_Call(), alias="from")
    references: list[_Call] = []


def parse_report(text: str, redactor: Redactor) -> tuple[list[Defect], bool]:
    """The defects, and whether the file is whole. A run that was killed leaves its first messages."""
    try:
        entries = json.loads(text)["messages"]
        return [_defect(_Message.model_validate(entry), redactor) for entry in entries], True
    except (ValueError, KeyError, TypeError):
        return [_defect(message, redactor) for message in _intact_messages(text)], False


def _intact_messages(text: str) -> Iterator[_Message]:
    for start in _MESSAGE_START.finditer(text):
        try:
            yield _Message.model_validate(json.JSONDecoder().raw_decode(text, start.start())[0])
        except (json.JSONDecodeError, ValidationError):
            continue


def _defect(message: _Message, redactor: Redactor) -> Defect:
    kind = next((kind for sign, kind in _KINDS.items() if re.search(sign, message.error_id)), "mpi_usage")
    places = tuple(_place(reference, redactor) for reference in message.references)
    # A message about several calls, such as a deadlock, has no ranks and an origin that means nothing.
    if message.origin.ranks:
        first, ranks = _place(message.origin, redactor), message.origin.ranks
    else:
        first, ranks = places[0] if places else Place(action=""), []
    if kind.endswith("mismatch"):
        # MUST names whichever call came last. The same fault must have the same place in every run.
        if ranks and not any((each.action, each.where) == (first.action, first.where) for each in places):
            places += (first.model_copy(update={"rank": ranks[0]}),)
        first = min(
            places, key=lambda each: ("ecv" not in each.action, each.file, each.line or 0), default=first
        )
    if not ranks or kind.endswith("mismatch"):
        ranks = [*ranks, *(place.rank for place in places if place.rank is not None)]
    return Defect(
        tool="must",
        severity=_SEVERITIES.get(message.type, "error"),
        kind=kind,
        message=_deadlock(places) if kind == "deadlock" and places else _plain(message.text, redactor),
        file=first.file,
        line=first.line,
        ranks=tuple(sorted(set(ranks))),
        function=first.function,
        call=first.action,
        code=message.error_id,
        places=places,
    )


def _place(call: _Call, redactor: Redactor) -> Place:
    frames = (each for each in call.stacktrace or () if each.line and not _NOT_THE_USERS.search(each.file))
    frame = next(frames, _Frame())
    return Place(
        action=redactor.text(call.call),
        function=redactor.text(_CLONE.sub("", frame.function)),
        file=redactor.file(frame.file),
        line=frame.line,
        rank=call.rank,
    )


def _plain(text: str, redactor: Redactor) -> str:
    plain = redactor.text(html.unescape(_TAG.sub(" ", _ABOUT_GRAPHS.sub("", text))))
    return plain if len(plain) <= _MAX_MESSAGE else f"{plain[:_MAX_MESSAGE].rpartition(' ')[0]} …"


def _deadlock(places: Sequence[Place]) -> str:
    calls = (
        f"rank {each.rank} in {each.action}" + (f" at {each.where}" if each.where else "") for each in places
    )
    more = " MUST lists only the first five." if len(places) == 5 else ""
    return f"These calls can wait for ever: {', '.join(calls)}.{more}"
