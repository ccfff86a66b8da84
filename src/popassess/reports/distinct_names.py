"""Short names that stay apart, for code that differs only in its template arguments."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from popassess.reports.formats import NAME_WIDTH, bare_name, chart_label, printable, short_name

_WORD = re.compile(r"\w+")


def distinct_names(
    names: Iterable[str], width: int = NAME_WIDTH, shorten: Callable[[str, int], str] = short_name
) -> dict[str, str]:
    """Every kernel of Kokkos or RAJA is one launch function, so its arguments must name it."""
    alike: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(names):
        alike[shorten(name, width)].append(name)
    labels = {}
    for short, group in alike.items():
        uses = Counter(word for name in group for word in set(_words(name)))
        for name in group:
            labels[name] = _by_rarest_words(name, uses, len(group), width) or short
    return labels


def chart_labels(names: Sequence[str], width: int) -> list[str]:
    labels = distinct_names(names, width, chart_label)
    return [labels[name] for name in names]


def _words(name: str) -> list[str]:
    return list(dict.fromkeys(_WORD.findall(printable(name))))


def _by_rarest_words(name: str, uses: Counter[str], alike: int, width: int) -> str:
    own = [word for word in _words(name) if uses[word] < alike]
    if not own:
        return ""
    fewest = min(uses[word] for word in own)
    arguments = short_name(" ".join(word for word in own if uses[word] == fewest), width * 2 // 3)
    function = bare_name(name).partition("<")[0].rpartition("::")[2]
    return f"{short_name(function, width - len(arguments) - 4)}<…{arguments}…>"
