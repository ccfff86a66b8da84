"""Prefect flows, which join the other parts."""
