"""Where a run's ranks stood when they were last seen. Ranks are the world's, and times are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from popassess.collector.rank_file import EndingType, WaitType
from popassess.collector.symbol_table import Source
from popassess.core.trace import Flow

ANY = -1  # as a peer or a tag
UNKNOWN = -2  # as a peer: one that left no record
LONG_S = 0.5  # a shorter wait is part of any run


class Doing(Enum):
    OWN_CODE = auto()
    MPI = auto()
    POLLING = auto()
    THREAD_WAIT = auto()  # that only another thread of the rank can end
    OTHER_CALL = auto()  # a sleep, file I/O, or a wait that something outside can end


@dataclass(frozen=True)
class Place:
    stack: tuple[Source, ...] = ()  # the program's own functions, innermost first
    call: str = ""  # of a library, from the first of them


@dataclass(frozen=True)
class Wait:
    """A message or a collective operation that is under way."""

    type: WaitType
    communicator: int = 0
    peer: int = ANY  # or a collective operation's root
    tag: int = ANY
    channel: int = 0  # both ends of a message give it the same
    sequence: int | None = None  # on its channel or communicator; None in the blocking call that makes it
    flow: Flow = Flow.ALL_TO_ALL
    is_awaited: bool = True  # False: only posted


@dataclass(frozen=True)
class Thread:
    doing: Doing
    place: Place
    since: float  # when the call began, or else when the thread last ran
    waits: tuple[Wait, ...] = ()
    name: str = "the main thread"
    usual_s: float = 0.0  # of the earlier calls from the same place
    is_exact: bool = True  # False: the place is that of its last sample
    has_all_waits: bool = True


@dataclass(frozen=True)
class Ending:
    type: EndingType
    time: float
    code: int = 0  # a signal, or MPI_Abort's error code
    place: Place = Place()
    thread: str = ""  # unless it is the main one


@dataclass(frozen=True)
class Membership:
    collectives: int = 0  # how many the rank has made or started
    last_collective: Place = Place()


@dataclass(frozen=True)
class Rank:
    number: int
    threads: tuple[Thread, ...]  # the main one first; none once it has finished
    seen: float
    progress: float = 0.0  # when it last finished an MPI call
    ending: Ending | None = None
    has_finalised: bool = False  # or is in MPI_Finalize
    has_thread_multiple: bool = False
    memberships: Mapping[int, Membership] = field(default_factory=dict)  # by communicator
    sent: Mapping[int, int] = field(default_factory=dict)  # messages, by channel
    received: Mapping[int, int] = field(default_factory=dict)

    @property
    def has_died(self) -> bool:
        return self.ending is not None and self.ending.type is not EndingType.STOPPED


@dataclass(frozen=True)
class Run:
    program: str
    size: int
    ranks: Mapping[int, Rank]  # those that left a record
    members: Mapping[int, frozenset[int]] = field(default_factory=dict)  # by communicator
    start: float = 0.0
    uses_mpi: bool = True
    counts_collectives: bool = True  # False where other threads than the main one made some
