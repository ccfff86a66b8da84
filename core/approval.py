"""A consultant's signature on a report."""

from datetime import datetime

from .record import Record


class Approval(Record):
    who: str
    when: datetime
