"""Real OTF2 archives, written with the wheel from short scripts. Times are seconds."""

import contextlib

import _otf2
import otf2
import pytest
from otf2 import CollectiveOp, GroupType, Paradigm, RegionRole

from popassess.core import jit
from popassess.profiles.otf2 import read_trace

TICKS = 10**6
NO_ROOT, ROOT_IS_SELF, ROOT_IN_THIS_GROUP = 2**32 - 1, 2**32 - 2, 2**32 - 3


@pytest.fixture(params=["interpreted", pytest.param("compiled", marks=pytest.mark.slow)])
def both_engines(request, monkeypatch):
    if request.param == "compiled":
        monkeypatch.setattr(jit, "COMPILE_ABOVE", -1)


class Script:
    """One location's events. Each method moves its clock on and returns the script."""

    def __init__(self, run, location):
        self.run, self.location, self.now = run, location, 0.0
        self.writer = run.writer.event_writer_from_location(location)

    def event(self, name, *fields):
        getattr(self.writer, name)(round(self.now * TICKS), *fields)
        return self

    def idle(self, seconds):
        self.now += seconds
        return self

    @contextlib.contextmanager
    def inside(self, name, **traits):
        traits.setdefault("paradigm", Paradigm.MPI if name.startswith("MPI_") else Paradigm.COMPILER)
        region = self.run.define.region(name, **traits)
        self.event("enter", region)
        yield self
        self.event("leave", region)

    def work(self, seconds, name="compute", **traits):
        with self.inside(name, **traits):
            return self.idle(seconds)

    def call(self, name, seconds=0, first=(), last=()):
        """An MPI call, with events at its start and at its end."""
        with self.inside(name):
            for event in first:
                self.event(*event)
            self.idle(seconds)
            for event in last:
                self.event(*event)
        return self

    def send(self, peer, seconds=0, tag=0, comm=None):
        return self.call("MPI_Send", seconds, first=[("mpi_send", peer, comm or self.run.world, tag, 8)])

    def receive(self, peer, seconds=0, tag=0, comm=None):
        return self.call("MPI_Recv", seconds, last=[("mpi_recv", peer, comm or self.run.world, tag, 8)])

    def isend(self, peer, request, tag=0):
        return self.call("MPI_Isend", first=[("mpi_isend", peer, self.run.world, tag, 8, request)])

    def ireceive(self, request):
        return self.call("MPI_Irecv", first=[("mpi_irecv_request", request)])

    def wait(self, peer, request, seconds=0, tag=0):
        return self.call("MPI_Wait", seconds, last=[("mpi_irecv", peer, self.run.world, tag, 8, request)])

    def collective(self, name, seconds=0, root=NO_ROOT, comm=None):
        end = ("mpi_collective_end", getattr(CollectiveOp, name.upper()), comm or self.run.world, root, 8, 8)
        return self.call(f"MPI_{name}", seconds, first=[("mpi_collective_begin",)], last=[end])

    def icollective(self, name, request):
        return self.call(f"MPI_I{name.lower()}", first=[("non_blocking_collective_request", request)])

    def complete(self, name, request, seconds=0, root=NO_ROOT, comm=None):
        fields = getattr(CollectiveOp, name.upper()), comm or self.run.world, root, 8, 8, request
        return self.call("MPI_Wait", seconds, last=[("non_blocking_collective_complete", *fields)])

    @contextlib.contextmanager
    def parallel(self, team, name="!$omp parallel"):
        self.event("thread_team_begin", team)
        with self.inside(name, paradigm=Paradigm.OPENMP, region_role=RegionRole.PARALLEL):
            yield self
        self.event("thread_team_end", team)


class Run:
    """`threads[rank][thread]` are the scripts; `ranks` are those of the main threads."""

    def __init__(self, folder, ranks, threads=1):
        self.anchor = folder / "traces.otf2"
        small = 256 * 1024
        self.writer = otf2.writer.Writer(
            str(folder), timer_resolution=TICKS, chunk_size_events=small, chunk_size_definitions=small
        )
        self.define = self.writer.definitions
        self.node = self.define.system_tree_node("node1")
        self.threads, self._inter = [], {}
        for rank in range(ranks):
            group = self.define.location_group(f"MPI Rank {rank}", system_tree_parent=self.node)
            locations = [self.define.location(f"thread {n}", group=group) for n in range(threads)]
            self.threads.append([Script(self, location) for location in locations])
        self.ranks = [own[0] for own in self.threads]
        everyone = [script for own in self.threads for script in own]
        self._group(self.ranks, GroupType.COMM_LOCATIONS, Paradigm.MPI)
        self._group(everyone, GroupType.COMM_LOCATIONS, Paradigm.OPENMP)
        self.world = self.communicator(range(ranks))

    def _group(self, scripts, kind=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, **traits):
        members = [script.location for script in scripts]
        name = f"group {len(self.define.groups)}"
        return self.define.group(name, group_type=kind, paradigm=paradigm, members=members, **traits)

    def communicator(self, ranks, **traits):
        return self.define.comm("", group=self._group([self.ranks[rank] for rank in ranks], **traits))

    def inter_communicator(self, *sides):
        groups = [self._group([self.ranks[rank] for rank in side]) for side in sides]
        comm = self.define.comm("", group=groups[0])
        self._inter[comm._ref] = [group._ref for group in groups]
        return comm

    def team(self, scripts):
        return self.define.comm("", group=self._group(scripts, paradigm=Paradigm.OPENMP))

    def stream(self, name, device=None):
        """A stream of a device, or of rank 0 itself as before Score-P 8."""
        group = self.ranks[0].location.group
        if device:
            node = self.define.system_tree_node(device, class_name="CUDA Device", parent=self.node)
            kind = otf2.LocationGroupType.ACCELERATOR
            group = self.define.location_group(name, location_group_type=kind, system_tree_parent=node)
        return Script(
            self, self.define.location(name, type=otf2.LocationType.ACCELERATOR_STREAM, group=group)
        )

    def read(self):
        plain = _otf2.GlobalDefWriter_WriteComm

        def write(handle, number, name, group, *rest):
            if number in self._inter:
                return _otf2.GlobalDefWriter_WriteInterComm(handle, number, name, *self._inter[number], *rest)
            return plain(handle, number, name, group, *rest)

        # The wheel's class for inter-communicators cannot be written, so plain ones stand in until here.
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_otf2, "GlobalDefWriter_WriteComm", write)
            self.writer.close()
        return read_trace(self.anchor)
