"""Work that is shared among processes gives what one process would."""

import os

import pytest

from popassess.core.settings import Subject, Thresholds
from popassess.service.analysis import Analysis, assess_paths
from popassess.support import side_by_side as sharing
from tests.helpers.paths import RECORDED


def share_at_once(monkeypatch):
    monkeypatch.setattr(sharing, "ALONE_S", 0)
    monkeypatch.setattr(sharing, "can_fork", lambda: True)  # other tests may have left threads
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2})


def test_results_come_in_order_from_a_process_for_each_core(monkeypatch):
    share_at_once(monkeypatch)
    squares, processes = zip(*sharing.side_by_side(lambda n: (n * n, os.getpid()), range(7)), strict=True)
    assert squares == (0, 1, 4, 9, 16, 25, 36)
    assert len(set(processes)) == 3


def test_an_error_in_another_process_is_raised_at_its_place(monkeypatch):
    share_at_once(monkeypatch)
    results = sharing.side_by_side(lambda n: 6 // n, [3, 0, 2])
    assert next(results) == 2
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_a_series_is_assessed_as_by_one_process(monkeypatch):
    def points():
        runs = [RECORDED / "imbalance/2x1", RECORDED / "imbalance/4x1"]
        return assess_paths(runs, Analysis(), Subject(), Thresholds()).points

    monkeypatch.setattr(sharing, "can_fork", lambda: False)
    in_turn = points()
    share_at_once(monkeypatch)
    assert points() == in_turn
