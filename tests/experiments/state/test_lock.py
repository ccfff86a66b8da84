import errno
import fcntl
import os
import threading
import time

import pytest

from popassess.core.errors import InputError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.state import process_lock
from popassess.experiments.state.lock import FolderInUseError, is_locked, locked


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(process_lock, "HEARTBEAT_S", 0.2)
    return StudyFolder(tmp_path / "out")


@pytest.fixture
def from_another_node(folder):
    """What this node sees where `flock` is local to each: a free lock, and the holder's name."""
    with locked(folder):
        pass
    folder.lock_holder.write_text("process 7 on login2")


@pytest.mark.usefixtures("from_another_node")
def test_a_driver_on_another_login_node_is_noticed_without_shared_locks(folder, monkeypatch):
    monkeypatch.setattr(process_lock, "HEARTBEAT_S", 20)
    heartbeat = threading.Timer(0.1, os.utime, [folder.lock_holder, (time.time() + 5,) * 2])
    heartbeat.start()
    assert is_locked(folder)
    with pytest.raises(FolderInUseError, match="process 7 on login2"), locked(folder):
        pass
    heartbeat.join()


@pytest.mark.usefixtures("from_another_node")
def test_one_that_died_there_is_taken_over(folder):
    with locked(folder):
        assert f"process {os.getpid()} on" in folder.lock_holder.read_text()


def test_the_holder_shows_signs_of_life_until_it_lets_go(folder, monkeypatch):
    with locked(folder):
        with locked(folder):
            first = folder.lock_holder.stat().st_mtime_ns
        for _ in range(6000):
            if folder.lock_holder.stat().st_mtime_ns > first:
                break
            time.sleep(0.01)
        else:
            pytest.fail("there was no heartbeat")
    monkeypatch.setattr(process_lock.socket, "gethostname", lambda: "login2")
    assert not is_locked(folder)


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK], ids=["Lustre noflock", "NFS without lockd"])
def test_a_file_system_without_locks_is_named_as_the_cause(folder, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", refuse)
    with pytest.raises(InputError, match="does not support locks"), locked(folder):
        pass
    assert not is_locked(folder)


def test_a_new_study_folder_is_private(folder):
    with locked(folder):
        made = [folder.path, *folder.path.rglob("*")]
        assert [path for path in made if path.stat().st_mode & 0o077] == []


@pytest.mark.parametrize("name", ["analysis.json", "builds/default/plain/a.out", "journal/study.json"])
def test_a_folder_is_refused_if_a_study_would_overwrite_the_users_file(folder, name):
    (folder.path / name).parent.mkdir(parents=True)
    (folder.path / name).write_text("mine")
    before = set(folder.path.rglob("*"))
    with pytest.raises(InputError, match="would overwrite"), locked(folder):
        pass
    assert set(folder.path.rglob("*")) == before
