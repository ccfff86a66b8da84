"""A trace's communicators, as a table in which loops look up the ranks of the run."""

import numpy as np

from popassess.core import jit
from popassess.core.arrays import Ints
from popassess.core.trace import Communicator, Indices
from popassess.profiles.otf2.definitions import Definitions

EVERYONE = 0  # the place of the communicator on which MPI_Init and MPI_Finalize synchronise
UNKNOWN = -1

# A group is a start in `ranks` and a size. _PEERS is the column of the group that rank _SEEN_BY addresses.
_ID, IS_SELF, _IS_GLOBAL, _LOCAL, _LOCAL_SIZE, _REMOTE, _REMOTE_SIZE, _SEEN_BY, _PEERS, _COLUMNS = range(10)


class Communicators:
    """A communicator has the same place in `members` and in `table`."""

    def __init__(self, definitions: Definitions) -> None:
        everyone = Communicator(np.arange(len(definitions.processes), dtype=np.int32), np.empty(0, np.int32))
        defined = dict(sorted(definitions.communicators.items()))
        self.members = (everyone, *(known.members or everyone for known in defined.values()))
        groups = [side for group in self.members for side in (group.local, group.remote)]
        self.ranks = np.concatenate(groups)
        sizes = np.array([len(side) for side in groups])
        self.table = np.zeros((len(self.members), _COLUMNS), np.int64)
        self.table[:, _ID] = [-1, *defined]
        self.table[1:, IS_SELF] = [known.members is None for known in defined.values()]
        self.table[1:, _IS_GLOBAL] = [known.global_ranks for known in defined.values()]
        self.table[:, [_LOCAL, _REMOTE]] = (np.cumsum(sizes) - sizes).reshape(-1, 2)
        self.table[:, [_LOCAL_SIZE, _REMOTE_SIZE]] = sizes.reshape(-1, 2)
        self.table[:, [_SEEN_BY, _PEERS]] = UNKNOWN, _LOCAL


@jit.helper
def place_of(table: Ints, number: int) -> int:
    """UNKNOWN if no communicator with members has this number."""
    low, high = 0, len(table) - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if table[middle, _ID] < number else (low, middle)
    return low if table[low, _ID] == number and table[low, _LOCAL_SIZE] > 0 else UNKNOWN


@jit.helper
def rank_of(table: Ints, ranks: Indices, place: int, rank: int, peer: int) -> int:
    """The rank of the run that `rank` calls `peer`, or UNKNOWN.

    On an inter-communicator, a peer is a member of the group that `rank` is not in.
    """
    if table[place, _REMOTE_SIZE] > 0 and table[place, _SEEN_BY] != rank:
        table[place, _SEEN_BY], table[place, _PEERS] = rank, _LOCAL
        for member in range(table[place, _LOCAL], table[place, _REMOTE]):
            if ranks[member] == rank:
                table[place, _PEERS] = _REMOTE
    row = EVERYONE if table[place, _IS_GLOBAL] else place
    start, size = table[row, table[row, _PEERS]], table[row, table[row, _PEERS] + 1]
    if not 0 <= peer < size:
        return UNKNOWN
    return rank if table[place, IS_SELF] else ranks[start + peer]
