"""Regions that stand for time that a profiler did not attribute, and what is lost with it."""

from popassess.core.quantity import Quantity

OUTSIDE_ANY_REGION = "(outside any region)"
RECORDING_OFF = "MEASUREMENT OFF"  # the region in which recording was switched off
COLLAPSED = "COLLAPSE"  # Score-P's region for all call paths past its limit on depth
START_UP = "(start of the program and of MPI)"  # Extrae records MPI_Init only once the library has started
NOT_CODE = (OUTSIDE_ANY_REGION, RECORDING_OFF, COLLAPSED, START_UP)

NEED_WAITING_TIMES = (
    Quantity.IDEAL_RUNTIME,
    Quantity.USEFUL_MEAN,
    Quantity.USEFUL_MAX,
    Quantity.USEFUL_NODE_MAX,
    Quantity.OUTSIDE_MPI_MEAN,
    Quantity.OUTSIDE_MPI_MAX,
    Quantity.OUTSIDE_MPI_NODE_MAX,
    Quantity.SERIAL_IDLE_MEAN,
    Quantity.INSTRUCTIONS,
    Quantity.CYCLES,
)

_NO_SYMBOLS = " (no symbols)"


def unnamed_code(binary: str) -> str:
    """The region for the functions of a stripped program or library."""
    return binary + _NO_SYMBOLS


def is_unnamed_code(name: str) -> bool:
    return name.endswith(_NO_SYMBOLS)
