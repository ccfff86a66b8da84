"""A disk without room, which needs no rights to set up."""

import resource
from contextlib import contextmanager


@contextmanager
def room_for(size):
    """No byte past `size` can be written to any file. SQLite sees what it sees at a quota."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
