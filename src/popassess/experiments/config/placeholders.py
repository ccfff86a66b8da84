"""`{name}` in commands, inputs and the environment. `{{name}}` and `${name}` are left as text."""

import difflib
import re
import shlex
from collections.abc import Callable, Mapping

_PLACEHOLDER = re.compile(r"\{(\{[A-Za-z_]\w*\})\}|(?<!\$)\{([A-Za-z_]\w*)\}")
_QUOTED_OR_NOT = re.compile(r"""(?<!\S)#.*|'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^'"\\#]+""")


class PlaceholderError(ValueError):
    pass


def fill(text: str, values: Mapping[str, str], quote: Callable[[str], str] = str) -> str:
    def replacement(match: re.Match[str]) -> str:
        literal, name = match.groups()
        if literal:
            return literal
        if name not in values:
            nearest = difflib.get_close_matches(name, values, 1, 0)[0]
            raise PlaceholderError(f"{{{name}}} has no value (the nearest placeholder is {{{nearest}}})")
        return quote(values[name])

    return _PLACEHOLDER.sub(replacement, text)


def fill_shell(text: str, values: Mapping[str, str]) -> str:
    """In shell text a value stays text, inside quotes or outside them."""

    def part(match: re.Match[str]) -> str:
        if match[0].startswith("#"):
            return match[0]
        mark = match[0][0] if match[0][0] in "'\"" else ""
        return fill(match[0], values, lambda value: f"{mark}{shlex.quote(value)}{mark}")

    return _QUOTED_OR_NOT.sub(part, text)
