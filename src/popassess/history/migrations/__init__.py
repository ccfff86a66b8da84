"""Alembic migrations of the store. A released one is never edited."""
