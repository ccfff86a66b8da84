"""From HTML to PDF with WeasyPrint, which is slow to load and needs Pango."""

import contextlib
import ctypes.util
import functools
import gc
import io
import re
import sys
import threading
from collections.abc import Iterator

_ITS_LIBRARIES = re.compile("(lib)?(gobject|pango|harfbuzz|fontconfig)")
_LAST_SPACE = re.compile(
    r"(?<=[^>\s])\s+(?=<(?:code|small|b|i|a|em|strong|span|mark|br)\b|</(?:p|td|li|small)>)", re.ASCII
)
_loading = threading.Lock()


@functools.cache
def load_renderer() -> bool:
    """False without Pango."""
    try:
        # Without Pango it prints a banner among our results.
        with _loading, contextlib.redirect_stdout(io.StringIO()), _without_library_search():
            import weasyprint  # noqa: F401
    except OSError:
        return False
    return True


def to_pdf(html: str) -> bytes | None:
    """It reads no file and no address."""
    if not load_renderer():
        return None
    import weasyprint

    # WeasyPrint ends a line after its first word if only the space at the end of a text overflows it.
    html = _LAST_SPACE.sub(r"<last-space>\g<0></last-space>", html)
    fetcher = weasyprint.urls.URLFetcher(allowed_protocols={"data"})
    return bytes(weasyprint.HTML(string=html, url_fetcher=fetcher).write_pdf())


@contextlib.contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """A document's objects live to its end, and searching them for garbage takes an eighth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def _without_library_search() -> Iterator[None]:
    """WeasyPrint tries other names before a library's Linux name, and each try runs ldconfig, gcc and ld."""
    search = ctypes.util.find_library
    if sys.platform == "linux":
        ctypes.util.find_library = lambda name: None if _ITS_LIBRARIES.match(name) else search(name)
    try:
        yield
    finally:
        ctypes.util.find_library = search
