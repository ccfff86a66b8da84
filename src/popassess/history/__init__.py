"""The store of assessments: SQLite for one person, PostgreSQL for a centre."""

from popassess.history.listing import Entry, Filter, Order, State, TrendPoint
from popassess.history.store import History, UnknownAssessmentError

__all__ = ["Entry", "Filter", "History", "Order", "State", "TrendPoint", "UnknownAssessmentError"]
