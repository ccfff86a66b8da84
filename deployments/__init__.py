"""Prefect deployments, service units and example site files."""
