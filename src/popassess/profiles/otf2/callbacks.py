"""The library's event callbacks. Each appends a row to a batch, and runs as Python or as machine code.

`data` points to a header and then to the batch's columns, each of CAPACITY 64-bit integers.
"""

import ctypes
from collections.abc import Callable
from typing import Any

from popassess.core import jit

BATCH = 32_768  # events
CAPACITY = 2 * BATCH + 8  # a flush takes two rows; the rest keeps columns off each other's cache sets

ROWS, HAS_TEAMS, COUNTER_CLASS, INSTRUCTIONS_PLACE, CYCLES_PLACE, HEADER = range(6)
# SUBJECT is a region, a communicator or a name. DETAIL is a tag or a collective operation.
EVENT, TIME, SUBJECT, PEER, DETAIL, REQUEST, SENT, RECEIVED, COLUMNS = range(9)
INSTRUCTIONS, CYCLES = SENT, RECEIVED

# Those up to FLUSH_END change the call path; those from SEND on are MPI's.
ENTER, LEAVE, PROGRAM_BEGIN, PROGRAM_END, TEAM_BEGIN, FLUSH_BEGIN, FLUSH_END = range(7)
COUNTERS, TRANSFER_BEGIN, TRANSFER_END = range(7, 10)
SEND, ISEND, REQUEST_BEGIN, RECEIVE, IRECEIVE, COLLECTIVE, ICOLLECTIVE, CANCELLED, LENGTH = range(10, 19)

RECORDING_OFF_REGION = -3  # not among a trace's definitions, whose numbers are never negative

_MEASUREMENT_OFF = 2
_NO_MESSAGE = -1

Pointer = Any


@jit.helper
def _row(data: Pointer, event: int, time: int, subject: int) -> int:
    row: int = HEADER + data[ROWS]
    data[ROWS] += 1
    data[row + EVENT * CAPACITY] = event
    data[row + TIME * CAPACITY] = time
    data[row + SUBJECT * CAPACITY] = subject
    return row


@jit.helper
def _long_row(data: Pointer, event: int, time: int, *fields: int) -> int:
    """`fields` are those from SUBJECT to RECEIVED."""
    row = _row(data, event, time, fields[0])
    data[row + PEER * CAPACITY] = fields[1]
    data[row + DETAIL * CAPACITY] = fields[2]
    data[row + REQUEST * CAPACITY] = fields[3]
    data[row + SENT * CAPACITY] = fields[4]
    data[row + RECEIVED * CAPACITY] = fields[5]
    return 0


# The unused arguments are the location, the event's position and its attributes.
# fmt: off
def _enter(_l: int, time: int, _p: int, data: Pointer, _a: int, region: int) -> int:
    _row(data, ENTER, time, region)
    return 0

def _leave(_l: int, time: int, _p: int, data: Pointer, _a: int, region: int) -> int:
    _row(data, LEAVE, time, region)
    return 0

def _program_begin(_l: int, time: int, _p: int, data: Pointer, _a: int, name: int) -> int:
    _row(data, PROGRAM_BEGIN, time, name)
    return 0

def _program_end(_l: int, time: int, _p: int, data: Pointer, _a: int) -> int:
    _row(data, PROGRAM_END, time, 0)
    return 0

def _team_begin(_l: int, time: int, _p: int, data: Pointer, _a: int, team: int) -> int:
    _row(data, TEAM_BEGIN, time, team)
    data[HAS_TEAMS] = 1
    return 0

def _flush(_l: int, time: int, _p: int, data: Pointer, _a: int, stop: int) -> int:
    _row(data, FLUSH_BEGIN, time, 0)
    _row(data, FLUSH_END, stop, 0)
    return 0

def _switch(_l: int, time: int, _p: int, data: Pointer, _a: int, mode: int) -> int:
    _row(data, ENTER if mode == _MEASUREMENT_OFF else LEAVE, time, RECORDING_OFF_REGION)
    return 0

def _metric(_l: int, time: int, _p: int, data: Pointer, _a: int,
            metric: int, count: int, _types: int, values: Pointer) -> int:
    instructions, cycles = data[INSTRUCTIONS_PLACE], data[CYCLES_PLACE]
    if metric != data[COUNTER_CLASS] or count <= max(instructions, cycles):
        return 0
    return _long_row(data, COUNTERS, time, 0, 0, 0, 0, values[instructions], values[cycles])

def _transfer_begin(_l: int, time: int, _p: int, data: Pointer, _a: int,
                    _window: int, _remote: int, size: int, matching: int) -> int:
    return _long_row(data, TRANSFER_BEGIN, time, 0, 0, 0, matching, size, 0)

def _transfer_end(_l: int, time: int, _p: int, data: Pointer, _a: int, _window: int, matching: int) -> int:
    return _long_row(data, TRANSFER_END, time, 0, 0, 0, matching, 0, 0)

def _send(_l: int, time: int, _p: int, data: Pointer, _a: int,
          receiver: int, communicator: int, tag: int, size: int) -> int:
    return _long_row(data, SEND, time, communicator, receiver, tag, 0, size, 0)

def _isend(_l: int, time: int, _p: int, data: Pointer, _a: int,
           receiver: int, communicator: int, tag: int, size: int, request: int) -> int:
    return _long_row(data, ISEND, time, communicator, receiver, tag, request, size, 0)

def _request_begin(_l: int, time: int, _p: int, data: Pointer, _a: int, request: int) -> int:
    return _long_row(data, REQUEST_BEGIN, time, 0, 0, 0, request, 0, 0)

def _cancelled(_l: int, time: int, _p: int, data: Pointer, _a: int, request: int) -> int:
    return _long_row(data, CANCELLED, time, 0, 0, 0, request, 0, 0)

def _receive(_l: int, time: int, _p: int, data: Pointer, _a: int,
             sender: int, communicator: int, tag: int, size: int) -> int:
    return _long_row(data, RECEIVE, time, communicator, sender, tag, 0, 0, size)

def _ireceive(_l: int, time: int, _p: int, data: Pointer, _a: int,
              sender: int, communicator: int, tag: int, size: int, request: int) -> int:
    return _long_row(data, IRECEIVE, time, communicator, sender, tag, request, 0, size)

def _probe(_l: int, time: int, _p: int, data: Pointer, _a: int,
           sender: int, communicator: int, tag: int, message: int) -> int:
    if message == _NO_MESSAGE:  # only a matching probe takes the message out of the queue
        return 0
    return _long_row(data, RECEIVE, time, communicator, sender, tag, 0, 0, 0)

def _matched_receive(_l: int, time: int, _p: int, data: Pointer, _a: int, _handle: int, size: int) -> int:
    return _long_row(data, LENGTH, time, 0, 0, 0, 0, 0, size)

def _collective(_l: int, time: int, _p: int, data: Pointer, _a: int,
                operation: int, communicator: int, root: int, sent: int, received: int) -> int:
    return _long_row(data, COLLECTIVE, time, communicator, root, operation, 0, sent, received)

def _icollective(_l: int, time: int, _p: int, data: Pointer, _a: int,
                 operation: int, communicator: int, root: int, sent: int, received: int, request: int) -> int:
    return _long_row(data, ICOLLECTIVE, time, communicator, root, operation, request, sent, received)
# fmt: on


# Each record's callback, and the leading fields of the record that it takes.
_RECORDS: dict[str, tuple[Callable[..., int], str]] = {
    "Enter": (_enter, "uint32"),
    "Leave": (_leave, "uint32"),
    "ProgramBegin": (_program_begin, "uint32"),
    "ProgramEnd": (_program_end, ""),
    "ThreadTeamBegin": (_team_begin, "uint32"),
    "BufferFlush": (_flush, "int64"),
    "MeasurementOnOff": (_switch, "uint8"),
    "Metric": (_metric, "uint32 uint8 voidptr CPointer(int64)"),
    "RmaPut": (_transfer_begin, "uint32 uint32 int64 int64"),
    "RmaGet": (_transfer_begin, "uint32 uint32 int64 int64"),
    "RmaOpCompleteBlocking": (_transfer_end, "uint32 int64"),
    "RmaOpCompleteNonBlocking": (_transfer_end, "uint32 int64"),
    "MpiSend": (_send, "uint32 uint32 uint32 int64"),
    "MpiIsend": (_isend, "uint32 uint32 uint32 int64 int64"),
    "MpiIrecvRequest": (_request_begin, "int64"),
    "MpiRequestCancelled": (_cancelled, "int64"),
    "MpiRecv": (_receive, "uint32 uint32 uint32 int64"),
    "MpiIrecv": (_ireceive, "uint32 uint32 uint32 int64 int64"),
    "MpiProbe": (_probe, "uint32 uint32 uint32 int64"),
    "MpiMrecv": (_matched_receive, "int64 int64"),
    "MpiImrecv": (_matched_receive, "int64 int64"),
    "MpiCollectiveEnd": (_collective, "uint8 uint32 uint32 int64 int64"),
    "NonBlockingCollectiveRequest": (_request_begin, "int64"),
    "NonBlockingCollectiveComplete": (_icollective, "uint8 uint32 uint32 int64 int64 int64"),
}
_COMMON_FIELDS = "int64 int64 int64 CPointer(int64) voidptr"
_C_TYPES: dict[str, Any] = {
    "uint8": ctypes.c_uint8,
    "uint32": ctypes.c_uint32,
    "int64": ctypes.c_int64,
    "voidptr": ctypes.c_void_p,
    "CPointer(int64)": ctypes.POINTER(ctypes.c_int64),
}
_FIELDS = {function: f"{_COMMON_FIELDS} {own}".split() for function, own in _RECORDS.values()}
_LOOPS = {
    function: jit.Loop(function, f"int32({', '.join(fields)})", is_callback=True)
    for function, fields in _FIELDS.items()
}


def event_callbacks(*, fast: bool) -> dict[str, Any]:
    """A C function for each kind of record."""
    return {record: _c_function(function, fast=fast) for record, (function, _) in _RECORDS.items()}


def _c_function(function: Callable[..., int], *, fast: bool) -> Any:
    if fast:
        return ctypes.c_void_p(_LOOPS[function].address)
    return ctypes.CFUNCTYPE(ctypes.c_int, *map(_C_TYPES.__getitem__, _FIELDS[function]))(function)
