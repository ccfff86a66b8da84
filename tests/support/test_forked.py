import os
import threading

import pytest

from popassess.support.forked import can_fork, forked

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def test_items_come_in_order_from_another_process():
    def items():
        yield "a" * 200_000
        yield os.getpid()

    with forked(items()) as received:
        text, process = received
    assert text == "a" * 200_000
    assert process != os.getpid()


@pytest.mark.parametrize("fail", [lambda: os._exit(1), lambda: 1 / 0])
def test_a_failure_ends_the_items_silently(fail, capfd):
    with forked(step() for step in (int, fail, int)) as received:
        assert list(received) == [0]
    assert capfd.readouterr().err == ""


def test_the_process_ends_with_the_block():
    with forked(os.getpid() for _ in iter(int, 1)) as received:
        process = next(received)
    with pytest.raises(ProcessLookupError):
        os.kill(process, 0)


def test_nothing_is_forked_beside_another_thread():
    seen = []
    thread = threading.Thread(target=lambda: seen.append(can_fork()))
    thread.start()
    thread.join()
    assert seen == [False]
