"""Follows each thread through its records, and cuts its time into segments that have one call path each.

States say whether time is useful, and events say what it was spent on. A call path is a *node*: a parent,
a role and two numbers. Computation outside all recorded functions is `UNNAMED` until the call that ends it.
"""

from typing import NamedTuple

from popassess.core import jit
from popassess.core.arrays import Ints

MAX_NODES = 500_000
SLOTS = 1 << 20
MAX_DESCRIPTORS = 256  # of a rank; the files of higher ones stay unknown
_MAX_DEPTH = 200
_HUGE = 10**18

IDLE, RUNNING, NOT_CREATED, TRACING_OFF, GAP = 0, 1, 2, 14, -1  # states; Extrae writes no record for GAP
ROOT, UNNAMED, NONE = 0, 1, -1  # nodes
PARENT, ROLE, TYPE, VALUE, SOURCE_LINE, DEPTH, NODE_COLUMNS = range(7)

# The roles of records and nodes. SET + column stores a value in the thread's row, and ADD + column adds it.
# MARK + column notes which of the values 0, 1 and 2 occurred, in a bit for each.
STATE, MPI_CALL, OTHER_CALL, PARALLEL, OUTLINED, FUNCTION, LINE, OWN_WORK, COUNTER, END = range(10)
CALLERS, STRETCH, JOIN, LOCK, FILE = range(10, 15)
SET, ADD, MARK = 100, 200, 300

# A segment. One that starts at NONE only gives its node the UNNAMED time since the last such segment.
THREAD, START, STOP, NODE, COMMUNICATOR, IS_ROOT = range(6)
TICKS, INSTRUCTIONS, CYCLES, SENT, RECEIVED, VISITS, SEGMENT_COLUMNS = range(6, 13)

# A thread's row begins with its latest segment, which stays open for the counters that are read at its end.
# Then come the details of the call that is being entered, which hold for one time stamp.
CALLER_1, CALLER_2, CALLER_3, CALLER_LINE, NEW_COMMUNICATOR, NEW_ROOT, NEW_SENT, NEW_RECEIVED = range(12, 20)
DESCRIPTOR, FILE_NAME, _DETAILS_END = range(20, 23)
_UNNAMED_SUMS = 22  # ticks and both counters
_UNREAD, COUNTED = 25, 27  # for each counter, the useful ticks since its last reading and in all readings
MAIN, TEAM_END, _NOW, _STATE, _STATE_END, _HAS_BEGUN = range(29, 35)
_CALL_ROLE, _CALL_TYPE, _CALL, _CALL_NODE, _OWN_WORK, LOCKING = range(35, 41)
_SCOPE, ENTERED, _TOO_DEEP, _FORKS, _FORKED_IN, _IN_TEAM, _JOINING = range(41, 48)
# What is found out about the thread. RESUMED is when its last unbroken run of records began.
_HAS_FLUSHED, WORKS_AFTER_FLUSH, WAS_OFF, _HAS_RUN, _RESUMING, RESUMED = range(48, 54)
DISORDER, DISORDER_LINE, FIRST_GAP, APPLICATION, TRACING, MODE = range(54, 60)
BURST_MPI, BURST_SUMMARY, POLLING, ON_DEVICE = range(60, 64)
# The failed polls that Extrae reports with the one that succeeds, and the computation that has just ended.
POLLED, _RAN = range(64, 66)
_SUMMED_UNTIL, THREAD_COLUMNS = range(66, 68)

# The entries of `counts`. Time before WINDOW is left out.
SEGMENTS, NODES, WINDOW, MAX_SEGMENTS, COUNTS = range(5)

FLUSH_TYPE, INSTRUCTIONS_TYPE, FINALIZE = 40000003, 42000050, 32


class _Tables(NamedTuple):
    threads: Ints
    files: Ints  # by main thread and descriptor
    nodes: Ints
    slots: Ints  # a hash table of the nodes
    out: Ints
    counts: Ints


@jit.loop(
    "int64(int64[:, ::1], int64[:, ::1], int64[:, ::1], int64[:, ::1], int64[::1], int64[:, ::1], int64[::1])"
)
def follow(
    records: Ints, threads: Ints, files: Ints, nodes: Ints, slots: Ints, out: Ints, counts: Ints
) -> int:
    """Takes records until `out` is full, and returns how many it took."""
    tables = _Tables(threads, files, nodes, slots, out, counts)
    for at in range(len(records)):
        if counts[SEGMENTS] > counts[MAX_SEGMENTS]:
            return at
        time, role, value, extra = records[at, 1], records[at, 2], records[at, 3], records[at, 4]
        me = threads[records[at, 0]]
        if min(time, me[_STATE_END]) > me[_NOW]:
            _book(me, min(time, me[_STATE_END]), me[_STATE], tables)
        if role == ADD + BURST_MPI and value:  # Extrae repeats a thread's last summary when it ends
            value, me[_SUMMED_UNTIL] = value * (time >= me[_SUMMED_UNTIL]), max(time + 1, me[_SUMMED_UNTIL])
        if role >= SET or role in (COUNTER, OWN_WORK):
            _store(me, role, extra, value)
        elif role == STATE:
            _note_disorder(me, min(extra, me[_STATE_END]) - time, records[at, 5])
            if time > me[_NOW]:
                _book(me, time, GAP, tables)
            _enter_state(me, time, extra, value)
        elif role in (MPI_CALL, OTHER_CALL):
            _note_disorder(me, me[_NOW] - time, records[at, 5])
            _call(me, role, extra, value, tables)
        elif role == PARALLEL:
            _fork_or_join(me, time, value, tables)
        elif role == END:
            _name_stretch(me, _child(ROOT, END, 0, 0, tables), out, counts)
            _close(me, out, counts)
        else:
            _move(me, role, extra, value, tables)
    return len(records)


@jit.helper
def _store(me: Ints, role: int, event: int, value: int) -> None:
    if role == COUNTER:
        which = 0 if event == INSTRUCTIONS_TYPE else 1
        if me[_UNREAD + which] > 0 and value:  # otherwise it counts waiting, or time before the window
            me[INSTRUCTIONS + which] = max(min(me[INSTRUCTIONS + which] + value, _HUGE), -_HUGE)
            me[COUNTED + which] += me[_UNREAD + which]
        me[_UNREAD + which] = 0
    elif role == OWN_WORK:
        me[_OWN_WORK] = event if value else 0
        me[_HAS_FLUSHED] |= event == FLUSH_TYPE
    elif role >= MARK:
        me[role - MARK] |= 1 << (value & 3)
    elif role >= ADD:
        me[role - ADD] = min(me[role - ADD] + max(value, 0), _HUGE)
    else:
        me[role - SET] = value


@jit.helper
def _note_disorder(me: Ints, ticks: int, line: int) -> None:
    if ticks > me[DISORDER]:
        me[DISORDER_LINE] = line
    me[DISORDER] = min(me[DISORDER] + max(ticks, 0), _HUGE)


@jit.helper
def _note_work(me: Ints) -> None:
    """After a pause or a flush, only this shows that the program went on and did not just end."""
    me[WORKS_AFTER_FLUSH], me[RESUMED] = me[_HAS_FLUSHED], me[_RESUMING]


@jit.helper
def _enter_state(me: Ints, start: int, stop: int, state: int) -> None:
    if stop <= me[_STATE_END]:
        return
    if state == TRACING_OFF:
        me[WAS_OFF], me[_HAS_RUN], me[_RESUMING] = 1, 0, stop
    elif state == RUNNING and not me[_HAS_RUN] and me[THREAD] != me[MAIN]:
        me[_HAS_RUN], me[_RESUMING], me[RESUMED] = 1, start, start
    me[_HAS_BEGUN] |= state != NOT_CREATED
    me[_STATE], me[_STATE_END] = state, stop


@jit.helper
def _call(me: Ints, role: int, event: int, value: int, tables: _Tables) -> None:
    if not value and event == me[_CALL_TYPE]:
        if me[_CALL_NODE] == NONE:  # even a call of no length may be awaited
            _book(me, me[_NOW], IDLE, tables)
        me[_CALL_TYPE] = 0
    elif value and (role == MPI_CALL or not me[_CALL_TYPE]):  # what MPI calls is part of it
        me[_CALL_ROLE], me[_CALL_TYPE], me[_CALL], me[_CALL_NODE] = role, event, value, NONE
        if role == MPI_CALL and value != FINALIZE:
            _note_work(me)


@jit.helper
def _fork_or_join(me: Ints, time: int, value: int, tables: _Tables) -> None:
    """Only a main thread's outermost regions count. Each member waits for their end once it is done."""
    if me[THREAD] != me[MAIN] or not (value or me[_FORKS]):
        return
    me[_FORKS] += 1 if value else -1
    if value and me[_FORKS] == 1:
        me[_FORKED_IN], me[_SCOPE] = me[_SCOPE], _child(me[_SCOPE], PARALLEL, 0, 0, tables)
    elif not me[_FORKS]:
        for worker in range(me[MAIN] + 1, me[TEAM_END]):
            member = tables.threads[worker]
            while member[_JOINING] and member[_NOW] < time:
                has_state = member[_STATE_END] > member[_NOW]
                stop = min(time, member[_STATE_END]) if has_state else time
                _book(member, stop, member[_STATE] if has_state else GAP, tables)
            if member[_IN_TEAM]:
                member[_SCOPE], member[_IN_TEAM], member[_JOINING] = ROOT, 0, 0
        me[_SCOPE], me[_IN_TEAM], me[_JOINING] = me[_FORKED_IN], 0, 0


@jit.helper
def _move(me: Ints, role: int, event: int, value: int, tables: _Tables) -> None:
    """Into or out of a function. A cut trace leaves some that it never entered."""
    scope, main, nodes = me[_SCOPE], tables.threads[me[MAIN]], tables.nodes
    if role == LINE:
        if value and scope == me[ENTERED]:
            nodes[scope, SOURCE_LINE] = value
    elif me[_TOO_DEEP] or (value and nodes[scope, DEPTH] >= _MAX_DEPTH):
        me[_TOO_DEEP] += 1 if value else -1
    elif value:
        if role == OUTLINED:
            _note_work(me)
            if main[_FORKS] and (me[_JOINING] or not me[_IN_TEAM]):
                scope, me[_IN_TEAM], me[_JOINING] = main[_FORKED_IN], 1, 0
        if scope == ROOT:
            before = _child(ROOT, STRETCH, event, value, tables) if role == OUTLINED else ROOT
            _name_stretch(me, before, tables.out, tables.counts)
        me[_SCOPE] = me[ENTERED] = _child(scope, role, event, value, tables)
    elif nodes[scope, TYPE] == event:
        if role == OUTLINED and me[_IN_TEAM] and nodes[scope, PARENT] == main[_FORKED_IN]:
            me[_JOINING] = 1
        else:
            me[_SCOPE] = nodes[scope, PARENT]
    elif role == OUTLINED and scope == ROOT:  # so the work since the cut was not serial
        _name_stretch(me, _child(ROOT, PARALLEL, 0, 0, tables), tables.out, tables.counts)


@jit.helper
def _book(me: Ints, stop: int, state: int, tables: _Tables) -> None:
    """Accounts for the thread's time up to `stop`."""
    if me[POLLED]:
        _take_back_polls(me)
    start, call = max(me[_NOW], tables.counts[WINDOW]), me[_CALL_NODE]
    is_shown = me[_HAS_BEGUN] and (stop > start or me[_NOW] == start)
    node = _node_of(me, state, stop > start, tables) if is_shown else NONE
    is_new_call = me[_CALL_NODE] != call
    if node != me[NODE] or start != me[STOP] or is_new_call:
        _close(me, tables.out, tables.counts)
        me[START], me[NODE] = start, node
        me[VISITS] = is_new_call or (state != RUNNING and node != call)
    if node == me[ENTERED]:
        me[VISITS], me[ENTERED] = me[VISITS] + 1, NONE
    if is_new_call:
        me[COMMUNICATOR], me[IS_ROOT] = me[NEW_COMMUNICATOR], me[NEW_ROOT]
        me[SENT], me[RECEIVED] = max(me[NEW_SENT], 0), max(me[NEW_RECEIVED], 0)
    if state == GAP and node != NONE and not me[FIRST_GAP]:
        me[FIRST_GAP] = start
    me[STOP], me[TICKS] = stop, stop - me[START]
    me[_RAN] = me[TICKS] if state == RUNNING and node != NONE else 0
    for column in range(_UNREAD, COUNTED):
        me[column] = (me[column] + stop - start if me[_NOW] == start else -_HUGE) if state == RUNNING else 0
    for column in range(CALLER_1, _DETAILS_END):
        me[column] = 0
    me[_NOW] = stop


@jit.helper
def _take_back_polls(me: Ints) -> None:
    """Extrae records failed polls as running. They become the start of the call that succeeded."""
    ticks = min(me[POLLED], me[_RAN]) if me[_CALL_TYPE] and me[_CALL_NODE] == NONE else 0
    me[POLLING], me[POLLED] = min(me[POLLING] + me[POLLED] - ticks, _HUGE), 0
    if ticks:
        for column in range(INSTRUCTIONS, CYCLES + 1):
            me[column] -= int(me[column] * (ticks / me[TICKS]))
        me[STOP], me[TICKS], me[_NOW] = me[STOP] - ticks, me[TICKS] - ticks, me[_NOW] - ticks


@jit.helper
def _node_of(me: Ints, state: int, has_length: bool, tables: _Tables) -> int:
    """NONE for a worker that is idle."""
    scope, main, is_main = me[_SCOPE], tables.threads[me[MAIN]], me[THREAD] == me[MAIN]
    is_idle, role, event = state in (GAP, IDLE, NOT_CREATED), STATE, 0
    if not is_main and scope == ROOT and main[_FORKS]:
        scope = _child(main[_FORKED_IN], PARALLEL, 0, 0, tables)
    if state == RUNNING:
        return UNNAMED if is_main and scope == ROOT else int(scope)
    if state == TRACING_OFF:
        _name_stretch(me, ROOT, tables.out, tables.counts)
    elif me[_CALL_TYPE] and state != GAP and not (me[_OWN_WORK] and has_length):
        if me[_CALL_NODE] == NONE:
            me[_CALL_NODE] = _call_node(me, scope, tables)
        return int(me[_CALL_NODE])
    elif me[_OWN_WORK] and not is_idle:
        role, event = OWN_WORK, me[_OWN_WORK]
    elif me[LOCKING] and not is_idle:
        role = LOCK
    elif me[_JOINING] and tables.nodes[scope, ROLE] == OUTLINED:
        role = JOIN
    elif is_idle and not is_main:
        return NONE
    return _child(scope, role, event, state if role == STATE else 0, tables)


@jit.helper
def _call_node(me: Ints, scope: int, tables: _Tables) -> int:
    if scope == ROOT and me[THREAD] == me[MAIN]:
        outer = _child(ROOT, CALLERS, me[CALLER_3], me[CALLER_2], tables)
        site = _child(outer, CALLERS, me[CALLER_1], me[CALLER_LINE], tables)
        scope = _child(site, STRETCH, me[_CALL_TYPE], me[_CALL], tables)
        _name_stretch(me, scope, tables.out, tables.counts)
    node = _child(scope, me[_CALL_ROLE], me[_CALL_TYPE], me[_CALL], tables)
    if me[_CALL_ROLE] == OTHER_CALL and 0 < me[DESCRIPTOR] < MAX_DESCRIPTORS:
        if me[FILE_NAME]:  # only the call that opens a file names it
            tables.files[me[MAIN], me[DESCRIPTOR]] = me[FILE_NAME]
        return _child(node, FILE, 0, tables.files[me[MAIN], me[DESCRIPTOR]], tables)
    return node


@jit.helper
def _name_stretch(me: Ints, node: int, out: Ints, counts: Ints) -> None:
    """Gives the node all the time that is still UNNAMED."""
    if me[_UNNAMED_SUMS]:
        row = counts[SEGMENTS]
        counts[SEGMENTS] += 1
        for column in range(SEGMENT_COLUMNS):
            out[row, column] = 0
        out[row, THREAD], out[row, START], out[row, NODE] = me[THREAD], NONE, node
        out[row, VISITS] = me[NODE] != UNNAMED
        for each in range(3):
            out[row, TICKS + each], me[_UNNAMED_SUMS + each] = me[_UNNAMED_SUMS + each], 0
    if me[NODE] == UNNAMED:
        me[NODE], me[VISITS] = node, 1


@jit.helper
def _close(me: Ints, out: Ints, counts: Ints) -> None:
    if me[NODE] == UNNAMED:
        for each in range(3):
            me[_UNNAMED_SUMS + each] = max(min(me[_UNNAMED_SUMS + each] + me[TICKS + each], _HUGE), -_HUGE)
    if me[NODE] != NONE:
        for column in range(SEGMENT_COLUMNS):
            out[counts[SEGMENTS], column] = me[column]
        counts[SEGMENTS] += 1
    for column in range(COMMUNICATOR, SEGMENT_COLUMNS):
        me[column] = 0
    me[NODE] = NONE


@jit.helper
def _child(parent: int, role: int, event: int, value: int, tables: _Tables) -> int:
    """Finds or adds a node. Once there are MAX_NODES, the caller of `follow` must give up."""
    nodes, slots, counts = tables.nodes, tables.slots, tables.counts
    mixed = (parent * 8191 + role * 131 + (event & 0xFFFFFFF) * 31 + (value & 0xFFFFFFF)) & 0x7FFFFFFF
    slot = (mixed * 2654435761 >> 20) % SLOTS
    while slots[slot]:
        node = slots[slot]
        is_sibling = nodes[node, PARENT] == parent and nodes[node, ROLE] == role
        if is_sibling and nodes[node, TYPE] == event and nodes[node, VALUE] == value:
            return int(node)
        slot = (slot + 1) % SLOTS
    if counts[NODES] == MAX_NODES:
        return ROOT
    node = counts[NODES]
    slots[slot], counts[NODES] = node, node + 1
    nodes[node, PARENT], nodes[node, ROLE], nodes[node, TYPE], nodes[node, VALUE] = parent, role, event, value
    nodes[node, DEPTH] = nodes[parent, DEPTH] + 1
    return int(node)
