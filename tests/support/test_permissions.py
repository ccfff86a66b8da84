import os
import stat
import struct

import pytest

from popassess.support.files import write_whole
from popassess.support.home import make_home
from popassess.support.permissions import make_file, make_folder

COLLEAGUE = 4321


@pytest.fixture(autouse=True)
def usual_umask(tmp_path):
    tmp_path.chmod(0o755)
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def grant_colleague(path, kind):
    """What `setfacl -m u:COLLEAGUE:rwx` stores, in the layout of linux/posix_acl_xattr.h."""
    entries = [(0x01, 7, -1), (0x02, 7, COLLEAGUE), (0x04, 0, -1), (0x10, 7, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, f"system.posix_acl_{kind}", acl)
    except OSError:
        pytest.skip("this file system has no ACLs")
    return acl


@pytest.mark.parametrize("outer", [0o755, 0o750, 0o1777])
def test_new_files_and_folders_are_for_their_owner_alone(tmp_path, monkeypatch, outer):
    tmp_path.chmod(outer)
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path / "a/home"))
    write_whole(tmp_path / "notes.md", "internal")
    assert [mode(make_home()), mode(tmp_path / "a")] == [0o700, 0o700]
    assert [mode(tmp_path / "notes.md"), mode(make_file(tmp_path / "log"))] == [0o600, 0o600]
    assert mode(make_folder(tmp_path)) == outer


@pytest.mark.parametrize("outer", [0o2770, 0o2755, 0o770])
@pytest.mark.parametrize(("umask", "expected"), [(0o022, 0o640), (0o002, 0o660), (0o077, 0o600)])
def test_a_group_folder_stays_shared_at_every_depth(tmp_path, outer, umask, expected):
    tmp_path.chmod(outer)
    os.umask(umask)
    file = make_folder(tmp_path / "study/runs") / "job.sh"
    write_whole(file, "")
    assert mode(file) == expected
    assert mode(file.parent) == 0o2770 & ~umask


def test_a_default_acl_is_in_force(tmp_path):
    grant_colleague(tmp_path, "default")
    file = make_folder(tmp_path / "study") / "notes.md"
    write_whole(file, "")
    assert mode(file) == 0o660  # the group's bits are the ACL's mask
    assert struct.pack("<HHi", 0x02, 7, COLLEAGUE) in os.getxattr(file, "system.posix_acl_access")


def test_rewriting_keeps_what_was_granted(tmp_path):
    file = make_file(tmp_path / "notes.md")
    file.chmod(0o664)
    write_whole(file, "second")
    assert mode(file) == 0o664
    acl = grant_colleague(file, "access")
    write_whole(file, "third")
    assert os.getxattr(file, "system.posix_acl_access") == acl
    assert make_file(file).read_text() == "third"
