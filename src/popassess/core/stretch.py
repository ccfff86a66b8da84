"""Regions of the pmpi format, which are not functions but all the work between one MPI call and the next."""

import re

from popassess.core.point import Point


def stretch(name: str) -> tuple[str, str]:
    """The function and the MPI call that end a stretch. Other names have no call.

    The stretch begins at the previous MPI call, so it may lie in other functions.
    """
    found = re.fullmatch(r"(.*?) ?\(work before (\w+)\)", name)
    return (found[1], found[2]) if found else (name, "")


def has_stretches(point: Point) -> bool:
    return any(stretch(region.name)[1] for region in point.regions)
