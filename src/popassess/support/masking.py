"""Masking of passwords and tokens in text that is stored or sent.

A secret is recognised by its name (`API_TOKEN=x`, `--password x`), by its place (a URL, an Authorization
header) or by its shape (`ghp_...`). Once it is known, it is also masked wherever else it appears.
"""

import itertools
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar, cast
from urllib.parse import quote, unquote

from popassess.core.assessment import Assessment

MASK = "***"
_Data = TypeVar("_Data")
_Span = tuple[int, int]

_WORD_OF_NAME = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r"\w*(token|passwords?|passwd|passphrase|passcode|secrets?|credentials?)"
    r"|\w*(api|access|secret|private|licen[cs]e|auth|account)key"
    r"|creds|authorization|bearer|cookie|jwt|sshpass|dbpass"
)
_KIND_OF_KEY = re.compile(
    r"api|access|secret|private|licen[cs]e|auth|account|app|client|encryption|signing|master|subscription"
)
_AMBIGUOUS_LAST_WORDS = {"pass", "pwd", "pw", "auth", "pat", "sig", "signature"}
# `--max-token 5` and `--password-file f` speak of a secret without holding one.
_HARMLESS_FIRST_WORD = re.compile(
    r"no|n|num|max|min|use|skip|ask|pad|eos|bos|unk|unexpected|first|second|single|multi|two|low|high|band"
)
_HARMLESS_LAST_WORD = re.compile(
    r"file|path|dir|folder|stdin|env|var|name|type|url|endpoint|len|length|count|size|limit|budget|ttl"
    r"|timeout|mode|method|helper|dim|rate"
)
_SWITCH = re.compile(r"(?i)true|false|yes|no|on|off|none|null|[01]")
_REFERENCE = re.compile(r"\$[A-Z_][A-Z0-9_]*|\$\{\w+\}|\$\(.*|`.*|\{\w+\}|\*+")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]{16,}")

_NAME = r"[A-Za-z_][\w.-]{0,80}"
_NAMED = re.compile(
    rf"""(?<![\w.-])(?:
        (?P<option>--?{_NAME})[ \t]+(?![-<>|;&])
      | (?P<assigned>-{{0,2}}{_NAME})(?:=|[ ]=[ ])(?!=)
      | (?P<key>{_NAME})(?:\\?["']:[ \t]*|:[ \t]+)
    )""",
    re.VERBOSE,
)
_QUOTED = r"""'"'"'.*?'"'"'|\\".*?\\"|'[^'\n]*'(?:"'"'[^'\n]*')*|"(?:\\.|[^"\\\n])*\""""
_BARE_WORD = r"""(?:\\.|[^\s'"]|'[^'\s]*'|"[^"\s]*")*"""
_VALUE = re.compile(rf"""(?P<quoted>{_QUOTED}|['"].*)|{_BARE_WORD}""")
_NEXT_FIELD = re.compile(r"[,;&][\w.-]+=|&&|\|\||;$")
_AFTER_SHELL_OPTION = re.compile(r"""\s-\w*c\s+['"]$""")
_IN_PLACE = [
    re.compile(pattern)
    for pattern in (
        r"""://[^\s/:'"]*:(?!\d+/)(?P<secret>[^\s'"]+)@(?=[\w\[])""",
        r"(?:https?)://(?P<secret>[\w.~%-]{16,}):?@",
        r"""(?i)\b(?:authorization["']?[:=][ \t]*["']?(?:(?:basic|bearer|token|digest|negotiate|apikey) +)?"""
        r"""|bearer +(?=\S{8}))(?P<secret>[^\s'"]+)""",
        r"""(?i)\bcookie: *(?P<secret>[^'"\n]+)""",
        r"""(?<!\S)(?:-u ?|--(?:proxy-)?user[ =])['"]?[\w.@-]+:(?!\d+(?!\S))(?P<secret>[^\s'"]+)""",
        rf"""\b(?:sshpass|(?:docker|podman|registry) login)\b[^\n;|&]{{0,200}}? -p ?"""
        rf"""(?P<secret>{_QUOTED}|[^\s'"]+)""",
        rf"""\b(?:mysql\w*|mariadb)\b[^\n;|&]{{0,200}}? -p(?P<secret>{_QUOTED}|[^\s'"]+)""",
        r"(?s)(?P<secret>-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z))",
        r"hooks\.slack\.com/services/(?P<secret>[\w/]+)",
        r"""(?x)(?<![\w-])(?P<secret>
            gh[pousr]_[A-Za-z0-9]{20,} | github_pat_\w{20,} | gl(?:pat|dt|rt|ptt|cbt)-[\w-]{16,}
          | hf_[A-Za-z0-9]{30,} | (?:AKIA|ASIA)[A-Z0-9]{16} | xox[abeprs]-[\w-]{10,} | AIza[\w-]{35}
          | sk-(?=[\w-]*\d)[\w-]{20,} | [sr]k_(?:live|test)_\w{16,} | pypi-AgE[\w-]{20,}
          | npm_[A-Za-z0-9]{36} | nvapi-[\w-]{20,} | pn[ub]_[A-Za-z0-9]{30,} | ya29\.[\w.-]{20,}
          | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*
        )""",
    )
]
_SHORTEST_REPEATED = 4  # a shorter secret is masked only where it is named: it matches too much else
_SHORTEST_INSIDE_WORDS = 8


def mask_secrets(text: str, known: Iterable[str] = ()) -> str:
    """`text` with `***` for each secret in it, and for each of the `known` secret values."""
    spans = list(_secret_spans(text))
    for value in {*known, *(text[start:end] for start, end in spans)}:
        spans += _occurrences(value, text)
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not parts:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join(parts) + text[done:]


def mask_secrets_in(data: _Data, known: Iterable[str] = ()) -> _Data:
    """Mask each string in nested dicts, lists and tuples. A secret found in one is masked in all."""
    return cast(_Data, _masked(data, {*known, *find_secrets(data)}))


def mask_assessment(assessment: Assessment) -> Assessment:
    """Commands and logs get into the provenance and the warnings. Names of regions are left alone."""
    messages = [warning.message for warning in assessment.warnings]
    provenance, messages = mask_secrets_in((assessment.provenance, messages))
    warnings = tuple(
        warning.model_copy(update={"message": message})
        for warning, message in zip(assessment.warnings, messages, strict=True)
    )
    return assessment.model_copy(update={"provenance": provenance, "warnings": warnings})


def find_secrets(data: object) -> set[str]:
    """The secret values in a text, or in nested mappings and lists such as an environment."""
    if isinstance(data, str):
        return {data[start:end] for start, end in _secret_spans(data)}
    if isinstance(data, Mapping):
        named = {value for name, value in data.items() if _is_secret(name, value)}
        return named.union(*map(find_secrets, data.values()))
    if isinstance(data, list | tuple):
        # In the words of a command, an option's name and its value are two entries.
        pairs = (pair for pair in itertools.pairwise(data) if str(pair[0]).startswith("-"))
        named = {value for name, value in pairs if "=" not in name and _is_secret(name, value)}
        return {value for value in named if not value.startswith("-")}.union(*map(find_secrets, data))
    return set()


def _masked(data: object, known: set[str]) -> object:
    if isinstance(data, str):
        return mask_secrets(data, known)
    if isinstance(data, Mapping):
        return {key: MASK if _is_secret(key, value) else _masked(value, known) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return type(data)(_masked(item, known) for item in data)
    return data


def _is_secret(name: object, value: object) -> bool:
    if not isinstance(name, str) or not isinstance(value, str):
        return False
    words = [word.lower() for word in _WORD_OF_NAME.findall(re.sub(r"^-D(?=[A-Z])", "", name))]
    if not words or not value or _SWITCH.fullmatch(value) or _REFERENCE.fullmatch(value):
        return False
    if _HARMLESS_FIRST_WORD.fullmatch(words[0]) or _HARMLESS_LAST_WORD.fullmatch(words[-1]):
        return False
    if any(map(_SECRET_WORD.fullmatch, words)):
        return True
    if "key" in words and any(map(_KIND_OF_KEY.fullmatch, words)):
        return True
    if re.fullmatch(r"[-+]?\d{1,3}(\.\d*)?|(/|\./|~/).*", value):  # a small number or a path
        return False
    if words[-1] == "key":
        return (len(words) > 1 and name.isupper()) or bool(_RANDOM.fullmatch(value))
    return words[-1] in _AMBIGUOUS_LAST_WORDS


def _secret_spans(text: str) -> Iterator[_Span]:
    for match in _NAMED.finditer(text):
        name = match["option"] or match["assigned"] or match["key"]
        if match["key"] and name.lower().endswith("authorization"):
            continue  # its first word is the scheme, which `_IN_PLACE` leaves readable
        if _is_secret(name, "a1" * 8):  # spares the search for the value of an ordinary name
            start, end = _unquoted(text, match.end(), _end_of_value(text, match))
            is_prose = match["key"] and not re.search(r"\w", text[start:end])  # unexpected token: '}'
            if _is_secret(name, text[start:end]) and not is_prose:
                yield start, end
    for pattern in _IN_PLACE:
        for match in pattern.finditer(text):
            start, end = _unquoted(text, *match.span("secret"))
            if not _REFERENCE.fullmatch(text[start:end]):
                yield start, end


def _end_of_value(text: str, name: re.Match[str]) -> int:
    before = text[max(name.start() - 12, 0) : name.start()]
    if name["assigned"] and re.search(r"""(^|\s)['"]$""", before) and not _AFTER_SHELL_OPTION.search(before):
        # The quotes are around the name too, as in '--password=two words'.
        rest = re.compile(rf"""(?:'"'"'|[^{before[-1]}\n])*(?={before[-1]})""").match(text, name.end())
        if rest:
            return rest.end()
    word = _VALUE.match(text, name.end())
    assert word  # the pattern also matches the empty string
    following = None if word["quoted"] else _NEXT_FIELD.search(word[0])
    return name.end() + following.start() if following else word.end()


def _unquoted(text: str, start: int, end: int) -> _Span:
    for mark in ("'\"'\"'", '\\"', "'", '"'):
        if end - start >= 2 * len(mark) and text.startswith(mark, start) and text.endswith(mark, start, end):
            return start + len(mark), end - len(mark)
    return start, end


def _occurrences(value: str, text: str) -> list[_Span]:
    if len(value) < _SHORTEST_REPEATED:
        return []
    forms = {value, quote(value, safe=""), unquote(value), shlex.quote(f" {value}")[2:-1]}
    pattern = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
    if len(value) < _SHORTEST_INSIDE_WORDS:
        pattern = rf"(?<![A-Za-z0-9])(?:{pattern})(?![A-Za-z0-9])"
    return [match.span() for match in re.finditer(pattern, text)]
