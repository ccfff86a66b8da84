"""A Score-P or Scalasca experiment as one run, however many views of it the folder holds."""

import re
from dataclasses import replace
from pathlib import Path

from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.core.profile import Measure, Profile
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.profiles.cube import read_cube
from popassess.profiles.scorep_failures import CONFIGURATION, explain_missing_profile, notices_from_logs

_SUFFIXES = (".cubex", ".otf2")
_TRACE = "traces.otf2"
_PROFILES = ("profile.cubex", "summary.cubex")
_ANALYSES = ("scout.cubex", "trace.cubex")
_VIEW = re.compile(r"(profile|summary|scout|trace)(\+.*)?\.cubex|traces\.otf2")


def recognises(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix.lower() in _SUFFIXES
    files = [file.name for file in path.glob("[!.]*") if file.suffix.lower() in _SUFFIXES]
    has_view = bool(set(files) & {*_PROFILES, *_ANALYSES, _TRACE})
    if (path / CONFIGURATION).is_file():
        return has_view or not files
    # Outside an experiment, files with names of their own, such as profile_8.cubex, are other runs.
    return has_view and all(map(_VIEW.fullmatch, files)) and not any(path.glob("*/*.cubex"))


def may_share_folder(folder: Path) -> bool:
    """Score-P leaves its configuration in each experiment folder that it writes."""
    return not (folder / CONFIGURATION).is_file()


def whole_run(path: Path) -> Path:
    """The experiment of which a file is one view; otherwise the path itself."""
    return path.parent if _VIEW.fullmatch(path.name) else path


def read(path: Path, shape: Shape) -> Profile:
    """A folder gives its best view, and a file only itself."""
    profile = _read_experiment(path) if path.is_dir() else _read_view(path)
    if shape.ranks not in (None, profile.ranks):
        raise ProfileError(
            f"{path} holds {profile.ranks} rank(s), and {shape.ranks} were expected.",
            "Leave the number of ranks out, or check that the program was instrumented with MPI support.",
        )
    return profile


def _read_view(file: Path) -> Profile:
    if file.suffix.lower() == ".cubex":
        return read_cube(file)
    from popassess.profiles.otf2 import read_trace

    return read_trace(file)


def _read_experiment(folder: Path) -> Profile:
    profiles, analyses, traces = (
        [folder / name for name in names if (folder / name).is_file()]
        for names in (_PROFILES, _ANALYSES, [_TRACE])
    )
    # Wait states split the communication, but a replay of the trace does that better.
    views = [*profiles, *analyses, *traces] if traces else [*analyses, *profiles]
    if not views:
        raise explain_missing_profile(folder)
    file, profile = _first_sound(views)
    if traces and file != traces[0]:
        profile = _with_trace(profile, traces[0])
    return replace(profile, source=folder, notices=(*profile.notices, *notices_from_logs(folder)))


def _first_sound(views: list[Path]) -> tuple[Path, Profile]:
    errors: list[ProfileError] = []
    for view in views:
        try:
            profile = _read_view(view)
        except ProfileError as error:
            errors.append(error)
            continue
        notices = [
            Notice(code="damaged_view", message=f"{e.cause} {view.name} was used instead.") for e in errors
        ]
        return view, replace(profile, notices=(*profile.notices, *notices))
    raise errors[0]


def _with_trace(profile: Profile, anchor: Path) -> Profile:
    try:
        traced = _read_view(anchor)
    except ProfileError as error:
        return _without_trace(profile, error.cause)
    if traced.ranks != profile.ranks:
        return _without_trace(
            profile, f"{anchor} has {traced.ranks} ranks and the profile has {profile.ranks}."
        )
    if traced.devices and profile.devices:  # a trace merges overlapping streams, and knows the transfers
        profile = replace(profile, devices=traced.devices, kernels=traced.kernels or profile.kernels)
    carried = [notice for notice in traced.notices if notice.code == "devices_merged"]
    return replace(profile, trace=traced.trace, notices=(*profile.notices, *carried))


def _without_trace(profile: Profile, cause: str) -> Profile:
    notice = Notice(code="trace_unusable", message=f"Only the profile was used: {cause}")
    gap = (
        {}
        if Measure.MPI_WAIT in profile.values
        else {Quantity.IDEAL_RUNTIME: f"needs a sound trace: {cause}"}
    )
    return replace(profile, gaps={**profile.gaps, **gap}, notices=(*profile.notices, notice))
