"""Runs as files for speedscope and Perfetto."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from popassess import profiles
from popassess.core.context import Shape
from popassess.core.errors import InputError
from popassess.core.record import Notice
from popassess.core.study_folder import StudyFolder, is_study_folder
from popassess.experiments.outcome import load_outcome
from popassess.reports.own_files import OwnFiles
from popassess.reports.viewers import perfetto, speedscope
from popassess.support.permissions import make_folder


def write_for_viewers(path: Path, out: Path) -> Iterator[Path | Notice]:
    """Gives each file as it is written. `path` is a run, a folder of runs or a study folder."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file.", "Give --out a folder, which need not exist yet.")
    uses: Counter[str] = Counter()
    for run, variant, shape in _runs(path):
        profile = profiles.read(run, shape)
        label = re.sub(r"[^\w-]", "_", f"{variant[:60]}-{profile.ranks}x{profile.threads}".lstrip("-"))
        uses[label] += 1
        stem = label if uses[label] == 1 else f"{label}.{uses[label]}"
        events, notices = perfetto.timeline(profile)
        documents = {f"{stem}.speedscope.json": speedscope.call_tree(profile, stem)}
        documents |= {f"{stem}.perfetto.json": events} if events else {}
        files = OwnFiles(make_folder(out), f"viewers-{stem}")
        files.require(*documents)
        files.replace({name: json.dumps(each, separators=(",", ":")) for name, each in documents.items()})
        yield from (out / name for name in documents)
        yield from notices


def _runs(path: Path) -> list[tuple[Path, str, Shape | None]]:
    """Each with its variant and its planned shape. Of a study's repeats, the first stands for all."""
    if not is_study_folder(path):
        return [(run, "", None) for run in profiles.find_runs([path])]
    firsts: dict[tuple[str, Shape], Path] = {}
    for run in load_outcome(StudyFolder(path)).runs:
        firsts.setdefault((run.context.variant, run.context.shape), run.path)
    if not firsts:
        raise InputError(f"No profiled run of {path} has succeeded.", "`popassess status` lists its jobs.")
    return [(run, variant, shape) for (variant, shape), run in firsts.items()]
