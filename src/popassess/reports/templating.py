"""Jinja, set up so that a site's templates come first and every value is escaped."""

import base64
import functools
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import jinja2
from jinja2.environment import TemplateModule
from jinja2.runtime import Context
from markupsafe import Markup, escape

from popassess import report_templates
from popassess.core.coverage import is_unnamed_code
from popassess.core.errors import InputError
from popassess.core.settings import Branding
from popassess.core.stretch import stretch
from popassess.reports import formats
from popassess.reports.template_cache import TemplateCache

UNBRANDED = Branding()
_LOGO_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".svg": "image/svg+xml"}
_FORMATS = (
    formats.abridged,
    formats.bare_name,
    formats.cost,
    formats.count,
    formats.counted,
    formats.data_size,
    formats.factor,
    formats.fine_percent,
    formats.number,
    formats.percent,
    formats.place,
    formats.seconds,
    formats.shape,
    formats.short_name,
    formats.signed,
    formats.times,
    stretch,
)
_MAX_REPEATED_FRAMES = 3
_FIX_BRANDING = "Correct `branding` in the site file."


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    body: Markup


@contextmanager
def templates(branding: Branding) -> Iterator[jinja2.Environment]:
    """The environment, inside which a fault in a site's template becomes an InputError."""
    if branding.templates and not branding.templates.is_dir():
        raise InputError(f"The template folder {branding.templates} does not exist.", _FIX_BRANDING)
    try:
        yield _environment(branding)
    except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
        if not branding.templates:
            raise
        where = (
            f"{error.filename}, line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        )
        raise InputError(
            f"A template in {branding.templates} cannot be used: {error}{f' ({where})' if where else ''}.",
            "Correct it, or remove it to get the packaged one.",
        ) from error


@functools.lru_cache(maxsize=8)
def _environment(branding: Branding) -> jinja2.Environment:
    site = [branding.templates] if branding.templates else []
    packaged = jinja2.PackageLoader(report_templates.__name__, "")
    own_or_packaged = [jinja2.FileSystemLoader(site, encoding="utf-8-sig"), packaged]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*own_or_packaged, jinja2.PrefixLoader({"default": packaged})]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        bytecode_cache=TemplateCache(Path(__file__)),
        optimized=False,  # a template runs a few times, which is less than folding its constants costs
    )
    environment.filters.update(
        {spell.__name__: spell for spell in _FORMATS}, code=code, sentence=sentence, one_line=one_line
    )
    environment.filters.update(
        svg_uri=_svg_uri,
        message=_message,
        with_code=_with_code,
        spoken=spoken,
        call_path=_call_path,
        listed=_listed,
        lower_first=_lower_first,
        upper_first=_upper_first,
    )
    environment.tests.update(unnamed_code=is_unnamed_code)
    environment.globals.update(branding=branding, sections=_sections, logo=_logo)
    return environment


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def code(name: str, width: int = formats.NAME_WIDTH) -> Markup:
    return Markup("<code>{}</code>").format(formats.short_name(name, width))


def spoken(name: str) -> Markup:
    """A region of computation, for the middle of a sentence."""
    function, call = stretch(name)
    if name.startswith("(work after "):
        return Markup("the code {}").format(name.removeprefix("(work ").removesuffix(")"))
    if not call:
        return code(formats.bare_name(name))
    words = Markup("the code leading up to {}").format(code(call))
    return words + Markup(" in {}").format(code(formats.bare_name(function))) if function else words


def _call_path(names: Sequence[str], known: Sequence[str] = ()) -> Markup:
    """Of a long start that it shares with the `known` path, only the end is repeated."""
    shared = sum(1 for _ in takewhile(bool, map(operator.eq, names, known)))
    if shared > _MAX_REPEATED_FRAMES:
        names = ["…", *names[shared - 1 :]]
    return Markup(" › ").join(map(code, formats.path_frames(names, 7)))


def one_line(html: str) -> Markup:
    """A template's text without its line breaks. No-break spaces stay."""
    return Markup(re.sub(r"\s+", " ", escape(html), flags=re.ASCII).strip())


def _message(text: str) -> Markup:
    """A warning or a reason, which was worded for the terminal, with commands in backticks."""
    return _with_code(sentence(formats.without_folders(text))).replace("\n", Markup("<br>"))


def _with_code(text: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def exported(module: TemplateModule, name: str) -> Markup:
    """What a template has set, such as its title."""
    if name not in vars(module):
        raise jinja2.UndefinedError(f"{module!r} does not set `{name}`")
    return one_line(vars(module)[name])


def sentence(text: str) -> str:
    """A reason such as "needs a trace", with a capital and a full stop."""
    return _upper_first(text) + ("" if text.endswith((".", "?", "!")) else ".")


def _upper_first(text: str) -> str:
    """Only a plain word gets the capital: a file or function name keeps its spelling."""
    first = text.partition(" ")[0].rstrip(",:")
    return text[0].upper() + text[1:] if first.isalpha() and first.islower() else text


def _svg_uri(svg: str) -> str:
    return data_uri("image/svg+xml", svg.encode())


def _listed(items: Iterable[str]) -> Markup:
    *first, last = items
    return Markup(" and ").join([Markup(", ").join(first), last] if first else [last])


def _lower_first(label: str) -> str:
    """For the middle of a sentence; MPI and OpenMP keep their capitals."""
    return label[0].lower() + label[1:] if label.partition(" ")[0][1:].islower() else label


@jinja2.pass_context
def _sections(context: Context, folder: str, names: list[str]) -> list[Section]:
    """The named templates that have something to say."""
    found = []
    for name in names:
        module = context.environment.get_template(f"{folder}/{name}.html").make_module(context.get_all())
        if body := Markup(module).strip():
            found.append(Section(name, exported(module, "title"), body))
    return found


def _logo(file: Path) -> str:
    if file.suffix.lower() not in _LOGO_TYPES:
        raise InputError(f"The logo {file} is not a PNG, JPEG or SVG file.", _FIX_BRANDING)
    try:
        return data_uri(_LOGO_TYPES[file.suffix.lower()], file.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read the logo {file}: {error.strerror}.", _FIX_BRANDING) from error
