"""A small generated Score-P profile, and ways to look into any Profile."""

import re
import tarfile
import zlib

import numpy as np

from benchmarks.cubex_writer import Call, Cubex, Metric, write_archive
from popassess.core.profile import Measure
from tests.helpers.paths import RECORDED

SMALL = Cubex(
    [Call("main", -1), Call("solve", 0), Call("MPI_Barrier", 0, "mpi", "barrier")],
    [Metric("time", np.array([[1.0, 1.0], [2.0, 4.0], [3.0, 1.0]]))],
    ranks=2,
)


def edited(cube, folder, *replacements):
    """The cube, written with replacements in its anchor.xml."""
    members = cube.members()
    for old, new in replacements:
        assert old in members["anchor.xml"]
        members["anchor.xml"] = members["anchor.xml"].replace(old, new)
    return write_archive(folder / "edited.cubex", members)


def edited_recording(name, folder, *substitutions):
    """A recorded profile, written with each (pattern, replacement) applied to its anchor.xml."""
    with tarfile.open(RECORDED / name / "profile.cubex") as archive:
        members = {member.name: archive.extractfile(member).read() for member in archive}
    for pattern, replacement in substitutions:
        members["anchor.xml"] = re.sub(pattern, replacement, members["anchor.xml"])
    return write_archive(folder / "edited.cubex", members)


def packed_blanks(mebibytes):
    """The start of a gzip stream. After a full flush a block stands alone, so one is packed and repeated."""
    packer = zlib.compressobj(wbits=31)
    first, further = (packer.compress(b" " * 2**20) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + further * (mebibytes - 1)


def matrix(profile, measure=Measure.TIME):
    return np.array(
        [profile.values[measure].total(np.array([path])) for path in range(len(profile.tree.parent))]
    )


def by_region(profile, measure=Measure.TIME):
    totals = {}
    for number in np.unique(profile.tree.region):
        name = profile.tree.regions[number].name
        paths = np.flatnonzero(profile.tree.region == number)
        totals[name] = totals.get(name, 0) + profile.values[measure].total(paths).sum()
    return totals


def total_of(profile, kinds, measure=Measure.TIME):
    """By thread, over the regions of the given kinds."""
    chosen = np.array([region.kind in kinds for region in profile.tree.regions])
    return profile.values[measure].total(np.flatnonzero(chosen[profile.tree.region]))
