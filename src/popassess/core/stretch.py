"""Regions of pmpi folders and Paraver traces that are not functions, but all the work between two calls."""

import re

from popassess.core.point import Point


def stretch(name: str) -> tuple[str, str]:
    """The function and the call that end a stretch. Other names have no call.

    The stretch begins at the previous recorded call, so it may lie in other functions.
    """
    found = "(work before " in name and re.fullmatch(r"(.*?) ?\(work before (.+)\)", name)
    return (found[1], found[2]) if found else (name, "")


def has_stretches(point: Point) -> bool:
    return any(stretch(region.name)[1] for region in point.regions)
