"""What a trace's definitions mean: its clock, regions, ranks, devices and communicators."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import _otf2
import numpy as np

from popassess.core.call_tree import Region
from popassess.core.profile import Measure
from popassess.core.trace import Communicator, Indices
from popassess.profiles.cube.limits import DamageError
from popassess.profiles.cube.regions import classify
from popassess.profiles.otf2 import limits
from popassess.profiles.otf2.library import Archive
from popassess.profiles.otf2.records import Records, read_records

_CPU_THREAD, _STREAM = _otf2.LOCATION_TYPE_CPU_THREAD.value, _otf2.LOCATION_TYPE_ACCELERATOR_STREAM.value
_MPI = _otf2.PARADIGM_MPI.value
_IO_LIBRARIES = ("POSIX_IO", "ISOC")
_COUNTERS = {
    Measure.INSTRUCTIONS: ("PAPI_TOT_INS", "instructions"),
    Measure.CYCLES: ("PAPI_TOT_CYC", "cycles", "cpu-cycles"),
}


@dataclass(frozen=True)
class Location:
    id: int
    events: int


@dataclass(frozen=True)
class Process:
    host: str
    threads: tuple[Location, ...]  # the main one first


@dataclass(frozen=True)
class Accelerator:
    name: str
    streams: tuple[Location, ...]
    ambiguous: bool  # known only by its model, so it may be several devices


@dataclass(frozen=True)
class MpiCommunicator:
    """`members` is None for MPI_COMM_SELF. Events name peers by their place in it, unless `global_ranks`."""

    members: Communicator | None
    global_ranks: bool = False


@dataclass(frozen=True)
class Definitions:
    creator: str
    ticks_per_second: int
    first_tick: int
    ticks: int
    strings: dict[int, str]
    regions: dict[int, Region]
    roles: dict[int, str]
    processes: tuple[Process, ...]  # by rank
    accelerators: tuple[Accelerator, ...]
    communicators: dict[int, MpiCommunicator]
    team_leaders: dict[int, int]  # the location that forks each team of threads
    counter_class: int | None
    counters: dict[Measure, int]  # places in the values of `counter_class`

    @property
    def locations(self) -> list[Location]:
        threads = [thread for process in self.processes for thread in process.threads]
        return threads + [stream for device in self.accelerators for stream in device.streams]


def read_definitions(anchor: Path) -> Definitions:
    archive = Archive(anchor)
    limits.require_within(archive.locations, limits.LOCATIONS, "locations")
    records = read_records(archive)
    if records["CallingContext"]:
        raise limits.UnreadableError(
            "was recorded with stack unwinding or sampling, and such traces are not read",
            "Record it with SCOREP_ENABLE_UNWINDING=false, or use the run's profile.",
        )
    try:
        return _interpret(archive.creator, records)
    except (LookupError, OverflowError):
        raise DamageError("its definitions refer to others that do not exist") from None


def _interpret(creator: str, records: Records) -> Definitions:
    clock = records["ClockProperties"][0]
    if clock.resolution == 0 or clock.offset >= 2**63:
        raise DamageError("its clock is invalid")
    strings = {string.id: (string.text or b"").decode(errors="replace") for string in records["String"]}
    roles = {region.id: _word(_otf2.RegionRole, region.role) for region in records["Region"]}
    world = {
        group.paradigm: group.members
        for group in records["Group"]
        if group.kind == _otf2.GROUP_TYPE_COMM_LOCATIONS.value
    }
    processes = _processes(records, strings, world.get(_MPI, []))
    groups = _by_id(records["Group"])
    counter_class, counters = _counters(records, strings)
    return Definitions(
        creator=creator,
        ticks_per_second=clock.resolution,
        first_tick=clock.offset,
        ticks=clock.length,
        strings=strings,
        regions={region.id: _region(region, roles[region.id], strings) for region in records["Region"]},
        roles=roles,
        processes=processes,
        accelerators=_accelerators(records, strings),
        communicators=_communicators(records, len(processes)),
        team_leaders={
            team.id: world[group.paradigm][group.members[0]]
            for team in records["Comm"]
            if (group := groups[team.group]).paradigm == _otf2.PARADIGM_OPENMP.value and group.members
        },
        counter_class=counter_class,
        counters=counters,
    )


def _by_id(records: list[Any]) -> dict[int, Any]:
    return {record.id: record for record in records}


def _word(enumeration: Any, value: int) -> str:
    """An OTF2 constant, spelt as a Cube file spells it."""
    return str(enumeration(value)).partition(".")[2].lower().replace("_", " ")


def _region(record: Any, role: str, strings: dict[int, str]) -> Region:
    name, paradigm = strings[record.name], _word(_otf2.Paradigm, record.paradigm)
    file = strings.get(record.file, "")
    # OTF2 has no paradigm for I/O. Score-P names the library as the source file.
    if paradigm == "none" and (role.startswith("file io") or file in _IO_LIBRARIES):
        paradigm = "io"
    return Region(
        name=name,
        kind=classify(name, paradigm, role),
        file=file,
        line=record.line or None,
        opens_team=(paradigm, role) == ("openmp", "parallel"),
    )


def _processes(records: Records, strings: dict[int, str], main_threads: list[int]) -> tuple[Process, ...]:
    """`main_threads` lists a location of each MPI rank, in the order of MPI_COMM_WORLD."""
    rank = {location: place for place, location in enumerate(main_threads)}
    threads = defaultdict(list)
    for location in sorted(records["Location"], key=lambda found: (rank.get(found.id, len(rank)), found.id)):
        if location.kind == _CPU_THREAD:
            threads[location.group].append(Location(location.id, location.events))
    if not threads:
        raise DamageError("it defines no CPU thread")
    if main_threads and main_threads != [own[0].id for own in threads.values()]:
        raise DamageError("its MPI ranks are not the processes that it defines")
    groups, nodes = _by_id(records["LocationGroup"]), _by_id(records["SystemTreeNode"])
    return tuple(
        Process(strings[nodes[groups[group].node].name], tuple(own)) for group, own in threads.items()
    )


def _accelerators(records: Records, strings: dict[int, str]) -> tuple[Accelerator, ...]:
    groups, nodes = _by_id(records["LocationGroup"]), _by_id(records["SystemTreeNode"])
    streams = defaultdict(list)
    for location in records["Location"]:
        if location.kind != _STREAM:
            continue
        group = groups[location.group]
        node = nodes[group.node]
        if group.kind == _otf2.LOCATION_GROUP_TYPE_ACCELERATOR.value:
            name = f"{strings[node.kind]} {strings[node.name]} on {strings[nodes[node.parent].name]}"
        else:  # before Score-P 8 a stream belongs to its process, with a name such as CUDA[device:stream]
            device = re.sub(r":\d+\]$", "]", strings[location.name])
            name = f"{device} of {strings[group.name]}"
        streams[name].append(location)
    return tuple(
        Accelerator(
            name,
            tuple(Location(stream.id, stream.events) for stream in own),
            ambiguous=name.startswith("OpenCL Device") and len({stream.group for stream in own}) > 1,
        )
        for name, own in streams.items()
    )


def _communicators(records: Records, ranks: int) -> dict[int, MpiCommunicator]:
    groups = {group.id: group for group in records["Group"] if group.paradigm == _MPI}
    members: dict[int, Indices] = {
        group.id: np.array(group.members, np.int32)
        for group in groups.values()
        if group.kind == _otf2.GROUP_TYPE_COMM_GROUP.value
    }
    if any(own.max(initial=0) >= ranks for own in members.values()):
        raise DamageError("a communicator holds a rank that does not exist")
    found = {}
    for record in records["Comm"] + records["InterComm"]:
        if record.group in members:
            remote = (
                members[record.remote_group] if hasattr(record, "remote_group") else np.empty(0, np.int32)
            )
            global_ranks = bool(groups[record.group].flags & _otf2.GROUP_FLAG_GLOBAL_MEMBERS.value)
            found[record.id] = MpiCommunicator(Communicator(members[record.group], remote), global_ranks)
        elif record.group in groups and not hasattr(record, "remote_group"):
            found[record.id] = MpiCommunicator(None)
    return found


def _counters(records: Records, strings: dict[int, str]) -> tuple[int | None, dict[Measure, int]]:
    """The metric class that is read at every enter and leave, if it counts instructions or cycles."""
    names = {
        member.id: strings[member.name]
        for member in records["MetricMember"]
        if member.mode == _otf2.METRIC_ACCUMULATED_START.value
        and member.value_type == _otf2.TYPE_UINT64.value
        and member.exponent == 0
    }
    for metric in records["MetricClass"]:
        places = {
            measure: place
            for place, member in enumerate(metric.members)
            for measure, spellings in _COUNTERS.items()
            if names.get(member) in spellings
        }
        if places and metric.occurrence == _otf2.METRIC_SYNCHRONOUS_STRICT.value:
            return metric.id, places
    return None, {}
