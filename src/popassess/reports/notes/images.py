"""The images that the notes show. They are read from the report's folder, and from nowhere else."""

import hashlib
import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from popassess.core.record import Notice
from popassess.reports.notes.parse import NOTES_FILE, Notes

MAX_IMAGES = 20
MAX_MB = 10
MAX_MEGAPIXELS = 40
_QUOTED = 80
_JPEG_END = b"\xff\xd9"
_SVG_ROOT = "{http://www.w3.org/2000/svg}svg"
Images = Mapping[str, bytes]  # by `image_key`


class _UnusableError(Exception):
    """Why an image is not shown."""


def image_key(address: str) -> str:
    """Fit for a file's name in the history and in an archive, whatever was typed."""
    return hashlib.sha256(address.encode()).hexdigest()[:32]


def read_images(notes: Notes, folder: Path) -> tuple[dict[str, bytes], list[Notice]]:
    """Those that the published text names, and a warning for each that cannot be shown."""
    images, notices = {}, []
    for number, address in enumerate(notes.image_addresses, 1):
        try:
            if number > MAX_IMAGES:
                raise _UnusableError(f"a report holds at most {MAX_IMAGES} images")
            images[image_key(address)] = _read(unquote(address), folder)
        except _UnusableError as error:
            notices.append(_not_shown(address, str(error)))
    return images, notices


def missing_images(notes: Notes, images: Images) -> Iterator[Notice]:
    reason = "the history does not hold it. Put it in the report's folder, and save or render the notes again"
    return (_not_shown(each, reason) for each in notes.image_addresses if image_key(each) not in images)


def media_type(content: bytes) -> str:
    if content.startswith(b"\x89PNG"):
        return "image/png"
    return "image/jpeg" if content.startswith(b"\xff\xd8") else "image/svg+xml"


def _read(name: str, folder: Path) -> bytes:
    try:
        file = (folder / name).resolve()
        if not file.is_relative_to(folder.resolve()):
            raise _UnusableError("it is outside the report's folder. Copy it there")
        if not file.is_file():
            raise _UnusableError("the report's folder has no such file")
        with file.open("rb") as opened:
            content = opened.read(MAX_MB * 10**6 + 1)
    except (OSError, ValueError, RuntimeError) as error:  # the last is a loop of links
        raise _UnusableError(f"it cannot be read ({error})") from error
    if len(content) > MAX_MB * 10**6:
        raise _UnusableError(f"it is larger than {MAX_MB} MB")
    if not (_is_svg(content) if media_type(content) == "image/svg+xml" else _is_bitmap(content)):
        raise _UnusableError("it is not a whole PNG, JPEG or SVG file")
    return content


def _is_svg(content: bytes) -> bool:
    try:
        return ElementTree.fromstring(content).tag == _SVG_ROOT
    except (ElementTree.ParseError, LookupError, ValueError):  # the last two are about its encoding
        return False


def _is_bitmap(content: bytes) -> bool:
    from PIL import Image

    too_large = _UnusableError(f"it has more than {MAX_MEGAPIXELS} million pixels")
    try:
        with Image.open(file := io.BytesIO(content), formats=("PNG", "JPEG")) as image:
            if image.width * image.height > MAX_MEGAPIXELS * 10**6:
                raise too_large
            # Loading would prove nothing: WeasyPrint tells Pillow to accept images that are cut short.
            if image.format != "PNG":
                return _JPEG_END in file.read()
            image.verify()
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, SyntaxError, ValueError, IndexError):  # Pillow raises each of these for a damaged file
        return False
    return True


def _not_shown(address: str, reason: str) -> Notice:
    message = f"{NOTES_FILE}: the image `{unquote(address)[:_QUOTED]}` is not shown, because {reason}."
    return Notice(code="notes_image", message=message)
