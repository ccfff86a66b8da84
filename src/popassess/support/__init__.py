"""Plumbing that several parts share: atomic files, YAML, CSV and the home folder."""
