"""The natural order of names and versions, as text that a database can sort."""

import re

_PARTS = re.compile(r"(?P<number>[0-9]+)|(?P<word>[^\W0-9_]+)")
_EARLY_WORDS = {"dev": 0, "snapshot": 0, "alpha": 1, "beta": 2, "pre": 3, "preview": 3, "rc": 3}
_EARLY_LETTERS = {"a": 1, "b": 2}  # only between numbers: 2.0b1 comes before 2.0, and 2.0b after it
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
