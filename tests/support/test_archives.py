import io
import stat
import tarfile
import zipfile

import pytest

from popassess.core.errors import InputError
from popassess.support import archives
from popassess.support.archives import is_archive, unpack
from tests.helpers.paths import RECORDED


def tar(*names, mode="w:gz", **attributes):
    """The attributes are those of the last member."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=mode) as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size, member.mode = 4, 0o4777
            for key, value in attributes.items() if name == names[-1] else ():
                setattr(member, key, value)
            archive.addfile(member, io.BytesIO(b"text"))
    return packed.getvalue()


def zipped(*names, mode=0):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in names:
            member = zipfile.ZipInfo(name)
            member.external_attr = mode << 16
            archive.writestr(member, "" if name.endswith(("/", "\\")) else "text")
    return packed.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        *(tar("./run/größe 1", "run/._größe 1", mode=f"w:{method}") for method in ("", "gz", "bz2", "xz")),
        zipped("run/", "run/größe 1", mode=stat.S_IFREG),
        zipped("run\\", "run\\größe 1"),
    ],
    ids=["tar", "gz", "bz2", "xz", "zip", "zip of Windows"],
)
def test_an_archive_is_unpacked_to_plain_private_files_whatever_its_name(tmp_path, content):
    (file := tmp_path / "attachment").write_bytes(content)
    assert is_archive(file)
    unpack(file, tmp_path / "out")
    (found,) = (tmp_path / "out/run").iterdir()
    assert (found.name, found.read_text(), stat.S_IMODE(found.stat().st_mode)) == ("größe 1", "text", 0o600)


REFUSED = {
    "parent": (tar("fine", "run/../../beside"), "would leave its folder"),
    "parent on Windows": (zipped("fine", "..\\beside"), "would leave its folder"),
    "absolute": (zipped("/proc/absent/file"), "would leave its folder"),
    "link": (tar("fine", "link", type=tarfile.SYMTYPE, linkname="fine", size=0), "is a link"),
    "hard link": (tar("fine", "link", type=tarfile.LNKTYPE, linkname="fine", size=0), "is a link"),
    "pipe": (tar("pipe", type=tarfile.FIFOTYPE, size=0), "special file"),
    "link in a zip": (zipped("link", mode=stat.S_IFLNK), "is a link"),
    "deep": (zipped("a/" * 40 + "file"), "folders deep"),
    "many": (tar(*"abcdefg"), "more than 5 files"),
    "many folders": (zipped("a/b/c/d/e/f/file"), "more than 5 files"),
    # Only its header is there, so reading on would give another error.
    "large": (tar("huge", mode="w", pax_headers={"size": str(10**11)}), "unpacks to more than 10 GB"),
    "cut between members": (tar("one", "two", mode="w")[:1024], "cut short"),
    "cut": (tar("one", "two")[:-6], "cannot be unpacked|not a whole"),
    "damaged": (zipped("one", "two").replace(b"text", b"test"), "Bad CRC"),
    "no archive": (b"7z\xbc\xaf", "not a whole zip or tar archive"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_archive_is_refused_and_leaves_nothing(tmp_path, monkeypatch, case):
    monkeypatch.setattr(archives, "MAX_MEMBERS", 5)
    content, cause = REFUSED[case]
    (file := tmp_path / "sent.zip").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        unpack(file, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [file]


def test_a_cube_file_is_a_profile():
    assert not is_archive(next((RECORDED / "imbalance/2x1").rglob("*.cubex")))
