"""Unpacking a zip or tar archive from anybody. It is checked whole before anything is written."""

import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Literal, cast

from popassess.core.errors import MAKE_ROOM, InputError, PopassessError
from popassess.support.permissions import make_file, make_folder

MAX_ARCHIVE_GB = 2
MAX_UNPACKED_GB = 10
MAX_MEMBERS = 100_000
MAX_LEVELS = 32
_TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
_OTHER_ENDINGS = (".7z", ".rar", ".zst", ".tzst")
# gzip and bz2 raise OSErrors without a number, and zipfile a RuntimeError for a password or a rare method.
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    ValueError,
    RuntimeError,
)
_TOO_LARGE = "Unpack it yourself, and give the folder."
_QUOTED = 120


@dataclass(frozen=True)
class _Member:
    name: str
    kind: Literal["file", "folder", "other"]
    size: int
    open: Callable[[], IO[bytes]]

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(self.name.replace("\\", "/"))  # as some Windows tools write it


def is_archive(file: Path) -> bool:
    """A Cube file is a tar archive too, but a profile as it stands."""
    name = file.name.lower()
    if not file.is_file() or name.endswith(".cubex"):
        return False
    return (
        name.endswith((".zip", *_TAR_ENDINGS, *_OTHER_ENDINGS)) or _is_tar(file) or zipfile.is_zipfile(file)
    )


def unpack(archive: Path, folder: Path) -> None:
    """Make `folder`, with plain files and folders only, or else nothing. Modes and owners are not kept."""
    if archive.stat().st_size > MAX_ARCHIVE_GB * 10**9:
        raise InputError(f"{archive.name} is larger than {MAX_ARCHIVE_GB} GB.", _TOO_LARGE)
    unfinished = folder.with_name(f".{folder.name}")
    try:
        with _opened(archive) as found:
            members = _checked(found, archive.name)
            if sum(member.size for member in members) > shutil.disk_usage(folder.parent).free:
                raise PopassessError(f"{folder.parent} has no room to unpack {archive.name}.", MAKE_ROOM)
            make_folder(unfinished)
            for member in members:
                _write(member, unfinished)
        unfinished.rename(folder)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def _is_tar(file: Path) -> bool:
    try:
        return tarfile.is_tarfile(file)
    except (OSError, *_DAMAGE):
        return False


@contextmanager
def _opened(archive: Path) -> Iterator[Iterator[_Member]]:
    try:
        if _is_tar(archive):
            with tarfile.open(archive) as tar:
                yield _tar_members(tar)
        elif zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as zipped:
                yield _zip_members(zipped)
        else:
            raise InputError(
                f"{archive.name} is not a whole zip or tar archive.",
                "Ask for a zip file, or a tar file that is plain or compressed with gzip, bzip2 or xz.",
            )
    except (OSError, *_DAMAGE) as error:
        if isinstance(error, OSError) and error.errno:
            raise PopassessError(f"Cannot unpack {archive.name}: {error.strerror}.") from error
        raise InputError(
            f"{archive.name} cannot be unpacked: {str(error)[: 2 * _QUOTED]}.",
            "Ask for it again, whole and without a password.",
        ) from error


def _tar_members(tar: tarfile.TarFile) -> Iterator[_Member]:
    for each in tar:
        opener = cast(Callable[[], IO[bytes]], partial(tar.extractfile, each))
        yield _Member(
            each.name, "file" if each.isfile() else "folder" if each.isdir() else "other", each.size, opener
        )
    # tarfile takes a damaged header for the end. Reading on to the real one also tests gzip's checksum.
    rest = tar.fileobj.read(2**20)
    if not rest or any(rest):
        raise tarfile.ReadError("it is cut short or damaged")


def _zip_members(zipped: zipfile.ZipFile) -> Iterator[_Member]:
    for each in zipped.infolist():
        if each.flag_bits & 1:
            raise zipfile.BadZipFile("it is encrypted")
        is_plain = stat.S_IFMT(each.external_attr >> 16) in (0, stat.S_IFREG, stat.S_IFDIR)
        is_folder = each.filename.endswith(("/", "\\"))
        yield _Member(
            each.filename,
            "other" if not is_plain else "folder" if is_folder else "file",
            each.file_size,
            partial(zipped.open, each),
        )


def _checked(found: Iterator[_Member], archive: str) -> list[_Member]:
    members, folders, size = list[_Member](), set[PurePosixPath](), 0
    for member in found:
        path, named = member.path, f"{member.name[:_QUOTED]!r} in {archive}"
        if member.kind == "other":
            raise InputError(
                f"{named} is a link or a special file.", "Pack it with `tar -h --hard-dereference`."
            )
        if path.is_absolute() or ".." in path.parts:
            raise InputError(
                f"{named} would leave its folder.", "Pack the profiles from the folder above them."
            )
        if len(path.parts) > MAX_LEVELS:
            raise InputError(f"{named} lies more than {MAX_LEVELS} folders deep.")
        members.append(member)
        folders.update(path.parents[:-1])
        if max(len(members), len(folders)) > MAX_MEMBERS:
            raise InputError(f"{archive} holds more than {MAX_MEMBERS:,} files or folders.", _TOO_LARGE)
        if (size := size + abs(member.size)) > MAX_UNPACKED_GB * 10**9:
            raise InputError(f"{archive} unpacks to more than {MAX_UNPACKED_GB} GB.", _TOO_LARGE)
    return members


def _write(member: _Member, folder: Path) -> None:
    target = folder / member.path
    if member.kind == "folder":
        make_folder(target)
    elif not target.name.startswith("._"):  # macOS adds one of these for each file
        make_folder(target.parent)
        with member.open() as source, make_file(target).open("wb") as copy:
            shutil.copyfileobj(source, copy)
