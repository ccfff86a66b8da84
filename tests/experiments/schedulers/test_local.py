"""This computer as a scheduler."""

import os

from popassess.experiments.schedulers import local


def test_the_hardware_threads_of_a_core_count_once(tmp_path, monkeypatch):
    for cpu in range(8):
        (tmp_path / f"cpu{cpu}/topology").mkdir(parents=True)
        (tmp_path / f"cpu{cpu}/topology/thread_siblings_list").write_text(f"{cpu % 4},{cpu % 4 + 4}\n")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 4, 5})
    monkeypatch.setattr(local, "_CPUS", tmp_path)
    assert local.count_cores() == 3
    monkeypatch.setattr(local, "_CPUS", tmp_path / "hidden")
    assert local.count_cores() == 5
