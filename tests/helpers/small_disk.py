"""Extends a study on a real, nearly full disk, and again once there is room. Prints what came of each.

unshare --map-root-user --mount python -m tests.helpers.small_disk FOLDER blocks|files FREE...
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from popassess.core.errors import PopassessError
from popassess.experiments.state.journal import Journal
from tests.helpers.studies import Case, eventually

# It takes no notice of a failed write, and so would pass for a quick run.
CARELESS = "head -c 100000 /dev/zero >data; echo finished"


def fill(folder, unit, free):
    folder.mkdir()
    disk = os.statvfs(folder)
    if unit == "blocks":
        (folder / "large").write_bytes(bytes((disk.f_bavail - free) * disk.f_bsize))
    else:
        for number in range(disk.f_favail - free):
            (folder / str(number)).touch()


def extend(case, filler, unit, free):
    fill(filler, unit, free)
    try:
        said = "\n".join(failure.message for failure in case.run().failures)
    except PopassessError as error:
        said = str(error)
    folders = [Journal(case.study_folder).folder_of(attempt) for attempt in case.attempts()]
    eventually(lambda: not any(folder.submission_is_locked() for folder in folders))
    shutil.rmtree(filler)
    outcome = case.run()
    sizes = [(run.path.parent / "data").stat().st_size for run in outcome.runs]
    return {"said": said, "failures": [failure.message for failure in outcome.failures], "sizes": sizes}


def main(folder, unit, *frees):
    disk = Path(folder, "disk")
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m,nr_inodes=999", "tmpfs", disk], check=True)
    case = Case(Path(folder), behaviour=CARELESS)
    case.out = disk / "out"
    (first,) = case.run().runs
    steps = []
    for repeats, free in enumerate(frees, 2):
        case.change(repeats=repeats)
        steps.append(extend(case, disk / "filler", unit, int(free)))
    print(json.dumps({"steps": steps, "kept": case.run().runs[0] == first}))


if __name__ == "__main__":
    main(*sys.argv[1:])
