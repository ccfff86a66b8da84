import subprocess
import sys

LONG_COMMAND = """
import gc
from popassess.__main__ import put_off_garbage_collection

def garbage_left_of(count):
    for _ in range(count):
        cycle = []
        cycle.append(cycle)
    return gc.collect()

put_off_garbage_collection()
print(garbage_left_of(400_000), garbage_left_of(400_000))
"""


def test_garbage_piles_up_only_until_the_first_collection():
    first, later = map(int, subprocess.check_output([sys.executable, "-c", LONG_COMMAND]).split())
    assert first > 399_000
    assert later < 110_000
