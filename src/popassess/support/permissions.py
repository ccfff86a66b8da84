"""Files and folders that other accounts cannot read, unless staff have shared them on purpose.

A folder counts as shared when it is setgid, has a default ACL, or has a mode that singles out its group.
What is made in such a folder is open to that group, as far as the umask or the ACL allows.
Everything else is for its owner alone, because on many clusters all users have the same primary group.
"""

import os
import stat
from contextlib import suppress
from pathlib import Path

_ACL, _DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"


def make_folder(path: Path, *, exist_ok: bool = True) -> Path:
    """Make `path` and its missing parents. A folder that exists keeps its mode."""
    if not path.parent.exists():
        make_folder(path.parent)
    shared = is_shared(path.parent)
    try:
        path.mkdir(0o770 if shared else 0o700)
    except OSError:
        if exist_ok and path.is_dir():
            return path
        raise
    if shared and _needs_group(path.parent) and _give_group(path, path.parent.stat().st_gid):
        path.chmod(path.stat().st_mode | stat.S_ISGID)  # so that it counts as shared in turn
    return path


def make_file(path: Path) -> Path:
    """Make an empty file, to be opened by other code. A file that exists keeps its content and mode."""
    shared = is_shared(path.parent)
    with suppress(FileExistsError):
        path.touch(0o660 if shared else 0o600, exist_ok=False)
        if shared and _needs_group(path.parent):
            _give_group(path, path.parent.stat().st_gid)
    return path


def copy_access(old: Path, new: Path) -> None:
    """Give `new` the group, mode and ACL of `old`, whose place it is to take."""
    status = old.stat()
    with suppress(OSError):  # some file systems have no modes or no ACLs
        new.chmod(stat.S_IMODE(status.st_mode))
        if acl := _acl(old, _ACL):
            os.setxattr(new, _ACL, acl)
        elif _acl(new, _ACL):
            os.removexattr(new, _ACL)
    if new.stat().st_gid != status.st_gid:
        _give_group(new, status.st_gid)


def is_shared(folder: Path) -> bool:
    status = folder.stat()
    mode = status.st_mode
    if mode & stat.S_ISGID or _acl(folder, _DEFAULT_ACL):
        return True
    if mode & stat.S_IWOTH or _acl(folder, _ACL):  # with an ACL, the group's bits are only its mask
        return False
    is_for_another_group = status.st_gid != os.getegid() and mode & stat.S_IRGRP and not mode & stat.S_IROTH
    return bool(mode & stat.S_IWGRP or is_for_another_group)


def _needs_group(folder: Path) -> bool:
    """Whether the kernel leaves it to us to pass on the sharing of `folder`."""
    return not folder.stat().st_mode & stat.S_ISGID and not _acl(folder, _DEFAULT_ACL)


def _give_group(path: Path, group: int) -> bool:
    """If the group cannot be given, its rights must not go to the primary group instead."""
    try:
        os.chown(path, -1, group)
    except OSError:
        with suppress(OSError):
            path.chmod(path.stat().st_mode & ~stat.S_IRWXG)
        return False
    return True


def _acl(path: Path, name: str) -> bytes:
    try:
        return os.getxattr(path, name)
    except OSError:
        return b""
