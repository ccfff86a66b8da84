"""Which files are a program's source."""

import re

_SUFFIX = re.compile(
    r"(?i)\.(c|cc|cpp|cxx|cuh?|hip|h|hh|hpp|hxx|[it]pp|tcc|inl|inc|f|for|fpp|f\d\d|py|pyx|jl|rs)\Z"
)


def is_source_file(name: str) -> bool:
    return bool(_SUFFIX.search(name))
