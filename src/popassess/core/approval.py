"""A consultant's signature on a report."""

from datetime import datetime

from popassess.core.record import Record


class Approval(Record):
    who: str
    when: datetime
