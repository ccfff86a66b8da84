"""Seeded C programs with one planted cause of lost time, and a score for the diagnosis of their runs."""
