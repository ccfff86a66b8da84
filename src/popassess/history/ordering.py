"""The natural order of names and versions, as text that a database can sort."""

import re
from collections.abc import Sequence

_PARTS = re.compile(r"(?P<number>[0-9]+)|(?P<word>[^\W0-9_]+)")
_EARLY_WORDS = {"dev": 0, "snapshot": 0, "alpha": 1, "beta": 2, "pre": 3, "preview": 3, "rc": 3}
_EARLY_LETTERS = {"a": 1, "b": 2}  # only between numbers: 2.0b1 comes before 2.0, and 2.0b after it
# Four digits and a letter name a release, such as 2023a. Seven digits are too few for a date.
_HASH = re.compile(r"(?<![a-z0-9])(?:g?(?=\d*[a-f])[0-9a-f]{6,}|\d{7})(?![a-z0-9])")
_DAY_FIRST = re.compile(
    r"\d\d?(?:[ -]?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)|[./-]\d\d?[./-]20\d\d)"
)
_NUMBERED = re.compile(
    rf"(?P<family>\D*?)v?(?P<number>\d+(?:[._-](?:\d+|(?:{'|'.join(_EARLY_WORDS)}|post|patch|p)\d*))*"
    rf"(?:(?:{'|'.join(_EARLY_WORDS)}|post|[a-z])\d*(?:\.\d+)*)?)(?![a-z0-9])"
)
_EARLY, _END, _WORD, _NUMBER = "0123"


def natural_key(name: str) -> str:
    """1.9 < v1.10rc1 < 1.10 < 1.10.1, and node9 < Node10."""
    text = re.sub(r"^v(?=[0-9])", "", name.strip().casefold())
    key = []
    for part in _PARTS.finditer(text):
        if part["number"]:
            digits = part["number"].lstrip("0")
            key.append(f"{_NUMBER}{len(digits):04}{digits}")
            continue
        between_numbers = text[: part.start()][-1:].isdigit() and text[part.end() :][:1].isdigit()
        stage = (_EARLY_WORDS | _EARLY_LETTERS if between_numbers else _EARLY_WORDS).get(part["word"])
        key.append(f"{_EARLY}{stage}" if key and stage is not None else f"{_WORD}{part['word']} ")
    return "".join(key) + _END


def in_version_order(oldest_first: Sequence[str]) -> list[str]:
    """Numbered versions of one family, such as 1.9 and v1.10, change places to follow their numbers.

    Commit hashes, words and names such as 29Aug2024 keep the places that their dates give them.
    """
    families: dict[str, list[tuple[str, int]]] = {}
    for place, name in enumerate(oldest_first):
        text = _HASH.sub("", name.strip().casefold())
        if (found := _NUMBERED.match(text)) and not _DAY_FIRST.match(text, found.start("number")):
            families.setdefault(found["family"], []).append((natural_key(found["number"]), place))
    ordered = list(oldest_first)
    for members in families.values():
        for (_, target), (_, source) in zip(members, sorted(members), strict=True):
            ordered[target] = oldest_first[source]
    return ordered
