"""What a trace's definitions mean: its clock, regions, ranks, devices and communicators."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import _otf2
import numpy as np

from popassess.core.profile import Measure
from popassess.core.trace import Communicator, Indices
from popassess.profiles.cube.limits import DamageError
from popassess.profiles.cube.regions import Definition, completed
from popassess.profiles.otf2 import limits
from popassess.profiles.otf2.library import Archive
from popassess.profiles.otf2.records import Records, read_records
from popassess.profiles.otf2.writers import Writer, defined_by_name, identify_writer

_CPU_THREAD, _STREAM = _otf2.LOCATION_TYPE_CPU_THREAD.value, _otf2.LOCATION_TYPE_ACCELERATOR_STREAM.value
_MPI, _OPENMP = _otf2.PARADIGM_MPI.value, _otf2.PARADIGM_OPENMP.value
_LOCATION_GROUP = _otf2.GROUP_TYPE_COMM_LOCATIONS.value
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
    host: str  # empty if it is not known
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
    writer: Writer
    ticks_per_second: int
    first_tick: int
    ticks: int  # the length of the run, or 0 if it is not known
    strings: dict[int, str]
    regions: dict[int, Definition]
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
        return _interpret(archive, records)
    except (LookupError, OverflowError):
        raise DamageError("its definitions refer to others that do not exist") from None


def _interpret(archive: Archive, records: Records) -> Definitions:
    clock = records["ClockProperties"][0]
    if clock.resolution == 0 or clock.offset >= 2**63:
        raise DamageError("its clock is invalid")
    strings = {string.id: (string.text or b"").decode(errors="replace") for string in records["String"]}
    stated = {region.id: _definition(region, strings) for region in records["Region"]}
    location_names = [strings.get(location.name, "") for location in records["Location"]]
    writer = identify_writer(archive.creator, {each.name for each in stated.values()}, location_names)
    regions = [
        defined_by_name(each, writer) if writer.names_regions_only else each for each in stated.values()
    ]
    records["Location"] = [
        location._replace(events=_event_count(archive, writer, location)) for location in records["Location"]
    ]
    world = {group.paradigm: group.members for group in records["Group"] if group.kind == _LOCATION_GROUP}
    processes = _processes(records, strings, world.get(_MPI, []))
    if writer is Writer.EZTRACE:  # it puts all ranks on one node, named after the program
        processes = tuple(Process("", process.threads) for process in processes)
    counter_class, counters = _counters(records, strings)
    return Definitions(
        creator=archive.creator,
        writer=writer,
        ticks_per_second=clock.resolution,
        first_tick=clock.offset,
        ticks=0 if writer.names_regions_only else clock.length,  # theirs ends with the first rank
        strings=strings,
        regions=dict(zip(stated, completed(regions), strict=True)),
        processes=processes,
        accelerators=_accelerators(records, strings),
        communicators=_communicators(records, len(processes)),
        team_leaders=_team_leaders(records, world.get(_OPENMP, [])),
        counter_class=counter_class,
        counters=counters,
    )


def _event_count(archive: Archive, writer: Writer, location: Any) -> int:
    """EZTrace declares 2 events for every location, and APEX its number of regions."""
    if writer is Writer.SCOREP or location.kind not in (_CPU_THREAD, _STREAM):
        return int(location.events)
    if writer.names_regions_only:
        return archive.count_events(location.id)
    # From an unknown writer, fewer events than were declared means that some are lost.
    return max(int(location.events), archive.count_events(location.id)) if location.events else 0


def _team_leaders(records: Records, threads: list[int]) -> dict[int, int]:
    """A team lists places in `threads`, or with EZTrace the locations themselves."""
    teams = {group.id: group for group in records["Group"] if group.paradigm == _OPENMP and group.members}
    return {
        team.id: group.members[0] if group.kind == _LOCATION_GROUP else threads[group.members[0]]
        for team in records["Comm"]
        if (group := teams.get(team.group))
    }


def _by_id(records: list[Any]) -> dict[int, Any]:
    return {record.id: record for record in records}


def _word(enumeration: Any, value: int) -> str:
    """An OTF2 constant, spelt as a Cube file spells it."""
    return str(enumeration(value)).partition(".")[2].lower().replace("_", " ")


def _definition(record: Any, strings: dict[int, str]) -> Definition:
    paradigm, role = _word(_otf2.Paradigm, record.paradigm), _word(_otf2.RegionRole, record.role)
    file = strings.get(record.file, "")
    # OTF2 has no paradigm for I/O. Score-P names the library as the source file.
    if paradigm == "none" and (role.startswith("file io") or file in _IO_LIBRARIES):
        paradigm = "io"
    return Definition(strings[record.name], paradigm, role, file, record.line or None)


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
    # EZTrace gives one number to several groups, of which the first is the one that its events mean.
    defined = (group for group in reversed(records["Group"]) if group.paradigm == _MPI)
    groups = {group.id: group for group in defined if group.kind != _LOCATION_GROUP}
    members: dict[int, Indices] = {
        group.id: np.array(group.members, np.int32)
        for group in groups.values()
        if group.kind == _otf2.GROUP_TYPE_COMM_GROUP.value
    }
    if any(own.max(initial=0) >= ranks for own in members.values()):
        raise DamageError("a communicator holds a rank that does not exist")
    found = {}
    for record in reversed(records["Comm"] + records["InterComm"]):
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
