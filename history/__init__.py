"""The store of assessments: SQLite for one person, PostgreSQL for a centre."""

from .listing import Entry, Filter, Order, State, TrendPoint
from .store import History, UnknownAssessmentError

__all__ = ["Entry", "Filter", "History", "Order", "State", "TrendPoint", "UnknownAssessmentError"]
