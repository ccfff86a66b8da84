"""Short names that stay apart, for code that differs only in its template arguments."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from popassess.reports.formats import NAME_WIDTH, bare_name, printable, short_name

_WORD = re.compile(r"\w+")


def distinct_names(names: Iterable[str]) -> dict[str, str]:
    """Every kernel of Kokkos or RAJA is one launch function, so its arguments must name it."""
    alike: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(names):
        alike[short_name(name)].append(name)
    labels = {}
    for short, group in alike.items():
        uses = Counter(word for name in group for word in set(_words(name)))
        for name in group:
            labels[name] = _by_rarest_words(name, uses, len(group)) or short
    return labels


def _words(name: str) -> list[str]:
    return list(dict.fromkeys(_WORD.findall(printable(name))))


def _by_rarest_words(name: str, uses: Counter[str], alike: int) -> str:
    own = [word for word in _words(name) if uses[word] < alike]
    if not own:
        return ""
    fewest = min(uses[word] for word in own)
    arguments = short_name(" ".join(word for word in own if uses[word] == fewest), NAME_WIDTH * 2 // 3)
    function = bare_name(name).partition("<")[0].rpartition("::")[2]
    return f"{short_name(function, NAME_WIDTH - len(arguments) - 4)}<…{arguments}…>"
