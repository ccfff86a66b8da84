"""Real runs under `popassess record`."""

from pathlib import Path

import numpy as np

from benchmarks.recordings import record
from popassess.core.profile import Measure
from popassess.metrics import assess
from popassess.profiles import read
from tests.helpers.paths import ROOT

SOURCES = ROOT / "tests/collector/programs"


def profile_of(folder, *command, **variables):
    record(folder / "recording", *command, variables=variables)
    return read(folder / "recording")


def point_of(profile, **choices):
    return assess([profile], **choices).points[0]


def codes(profile):
    return {notice.code for notice in profile.notices}


def by_path(profile, measure=Measure.TIME):
    """Each call path's own values by thread, without the program's name."""
    sums = {}
    for path in range(len(profile.tree.region)):
        names = profile.tree.names(path)[1:]
        sums[names] = sums.get(names, 0) + profile.values[measure].total(np.array([path]))
    return sums


def line_of(source, text):
    return next(
        number for number, line in enumerate(Path(source).read_text().splitlines(), 1) if text in line
    )
