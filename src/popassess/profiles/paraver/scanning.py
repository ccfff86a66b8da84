"""The text of records as tables of numbers. Every line is checked, and unused events are dropped."""

from popassess.core import jit
from popassess.core.arrays import Ints

HUGE = 10**18  # stands for any larger number
_MAX_TIME = 10**17
_POSITIVE = 2**62 - 1

# A row of `records` is a thread, a time, a role, a value, an event's type or a state's end, and a line.
# States have role 0. A row of `messages` is two threads, the times of sending and receiving, and a size.
RECORD_COLUMNS, MESSAGE_COLUMNS = 6, 5

# The entries of `counts`.
APPLICATIONS, LINES, RECORDS, MESSAGES, LATEST, LATEST_END, FOREIGN_STATES, FOREIGN_MESSAGES, COUNTS = range(
    9
)

_NOT_NUMBERS, _WRONG_LENGTH, _NO_THREAD, _BAD_TIME = range(1, 5)
FAULTS = {
    _NOT_NUMBERS: "it is not a record of numbers and colons",
    _WRONG_LENGTH: "it is not a whole state, event or message",
    _NO_THREAD: "it names a thread that the header does not list",
    _BAD_TIME: "its times are impossible",
}
_NEWLINE, _RETURN, _SPACE, _HASH, _MINUS, _ZERO, _NINE, _COLON = b"\n\r #-09:"
_STATE, _EVENT, _MESSAGE, _OLD_COLLECTIVE = 1, 2, 3, 4


@jit.loop(
    "int64(uint8[::1], int64[::1], int64[:, ::1], int64[::1], int64[:, ::1], int64[:, ::1], int64[::1])"
)
def scan(  # noqa: C901
    text: bytes, first_thread: Ints, roles: Ints, fields: Ints, records: Ints, messages: Ints, counts: Ints
) -> int:
    """Reads whole lines, up to the first that has a fault. It returns that fault, or 0.

    `roles[type % len(roles)]` is a type and its role.
    """
    at = kept = sent = 0
    while at < len(text):
        counts[LINES] += 1
        if text[at] == _HASH:
            while text[at] != _NEWLINE:
                at += 1
        length = 0
        while _MINUS <= text[at] <= _NINE:
            sign = -1 if text[at] == _MINUS else 1
            at += sign < 0
            start, value, character = at, 0, text[at]
            while _ZERO <= character <= _NINE:
                value = (value * 10 + (character - _ZERO)) & _POSITIVE
                at = (at + 1) & _POSITIVE  # which spares numba its check for a negative index
                character = text[at]
            if at == start or character == _MINUS:
                return _NOT_NUMBERS
            fields[length] = sign * (value if at - start <= 18 else HUGE)
            length += 1
            at += character == _COLON
        while text[at] == _RETURN or text[at] == _SPACE:
            at += 1
        if text[at] != _NEWLINE:
            return _NOT_NUMBERS
        at += 1
        if length == 0 or fields[0] == _OLD_COLLECTIVE:
            continue

        kind = fields[0]
        is_event = kind == _EVENT and length >= 6 and length % 2 == 0
        if not (is_event or (kind == _STATE and length == 8) or (kind == _MESSAGE and length == 15)):
            return _WRONG_LENGTH
        thread = peer = -1  # outside the first application
        for place in range(2, 9 if kind == _MESSAGE else 3, 6):
            task = fields[place + 1]
            if not 1 <= fields[place] <= counts[APPLICATIONS]:
                return _NO_THREAD
            peer = -1
            if fields[place] == 1:
                if not 1 <= task < len(first_thread):
                    return _NO_THREAD
                peer = first_thread[task - 1] + fields[place + 2] - 1
                if not first_thread[task - 1] <= peer < first_thread[task]:
                    return _NO_THREAD
            thread = peer if place == 2 else thread
        time = fields[5]
        if not 0 <= time < _MAX_TIME or (kind == _STATE and not time <= fields[6] < _MAX_TIME):
            return _BAD_TIME
        counts[LATEST] = max(counts[LATEST], time)

        if kind == _MESSAGE:
            counts[FOREIGN_MESSAGES] += (thread < 0) != (peer < 0)
            if thread >= 0 and peer >= 0:
                messages[sent, 0], messages[sent, 1], messages[sent, 2] = thread, peer, time
                messages[sent, 3], messages[sent, 4] = fields[12], fields[13]
                sent += 1
        elif kind == _STATE:
            counts[LATEST_END] = max(counts[LATEST_END], fields[6])
            counts[FOREIGN_STATES] += thread < 0
            if thread >= 0:
                records[kept, 0], records[kept, 1], records[kept, 2] = thread, time, 0
                records[kept, 3], records[kept, 4], records[kept, 5] = fields[7], fields[6], counts[LINES]
                kept += 1
        elif thread >= 0:
            for place in range(6, length, 2):
                slot = fields[place] % len(roles)
                if roles[slot, 0] == fields[place] and roles[slot, 1]:
                    records[kept, 0], records[kept, 1], records[kept, 2] = thread, time, roles[slot, 1]
                    records[kept, 3], records[kept, 4] = fields[place + 1], fields[place]
                    records[kept, 5] = counts[LINES]
                    kept += 1
    counts[RECORDS], counts[MESSAGES] = kept, sent
    return 0
