"""The events of a run that a replay needs."""


class Trace:
    """Events by rank."""
