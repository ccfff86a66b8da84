import os
import threading

import pytest

from popassess.support.forked import run_forked, spare_cores

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def test_pieces_run_in_processes_of_their_own_and_return_in_order():
    done = []
    pieces = [lambda: ("a" * 200_000, os.getpid()), lambda: ("b", os.getpid())]
    texts, processes = zip(*run_forked(pieces, lambda: done.append(os.getpid())), strict=True)
    assert texts == ("a" * 200_000, "b")
    assert len({*processes, *done}) == 3


def test_a_piece_whose_process_dies_is_done_here():
    here = os.getpid()
    assert run_forked([lambda: "done" if os.getpid() == here else os._exit(1)], lambda: None) == ["done"]


def test_an_error_shows_once_and_as_itself(capfd):
    with pytest.raises(ZeroDivisionError):
        run_forked([lambda: 1 / 0], lambda: None)
    assert capfd.readouterr().err == ""


def test_no_core_is_spare_beside_another_thread():
    seen = []
    thread = threading.Thread(target=lambda: seen.append(spare_cores()))
    thread.start()
    thread.join()
    assert seen == [0]
