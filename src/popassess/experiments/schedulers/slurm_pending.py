"""Whether a pending job will start by itself, needs someone to act, or can never start.

Slurm gives one reason for a job, which comes from whichever of its partitions it tried last. So the reason
is weighed against the limits and the state of all of them.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from popassess.experiments.schedulers.base import State

# The reasons are those of slurm.schedmd.com/job_reason_codes.html.
_OVER_A_LIMIT = re.compile(
    r"Partition(NodeLimit|Config|TimeLimit)|BadConstraints|DependencyNeverSatisfied|MaxMemPerLimit"
    r"|(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+"
)
_NEEDS_SOMEONE = re.compile(
    r"JobHeld\w+|JobHoldMaxRequeue|.*requeued.*held.*|ReservationDeleted|Invalid(Account|QOS)"
    r"|(Account|QOS)NotAllowed|Job's (account|QOS) not permitted.*|(QOS|Assoc)Grp\w+(?<!Run)Minutes(Limit)?"
    r"|QOSUsageThreshold"
)
_NODE_IS_OUT = re.compile(r"ReqNodeNotAvail, UnavailableNodes:\S+|NodeDown")
PARTITION_FORMAT = "%R|%a|%l|%s|%F"  # for sinfo


@dataclass(frozen=True)
class PendingJob:
    partitions: Sequence[str]
    time_limit: str
    nodes: int
    required_nodes: str
    reason: str


@dataclass(frozen=True)
class Partition:
    name: str
    state: str
    max_time_s: float
    min_nodes: int
    max_nodes: float
    working_nodes: int

    @classmethod
    def from_row(cls, row: Sequence[str]) -> "Partition | None":
        """None if sinfo shows no nodes, as where they are private."""
        name, state, max_time, sizes, counts = row
        size = re.fullmatch(r"(\d+)(?:-(\d+|infinite))?", sizes)
        nodes = re.fullmatch(r"(\d+)/(\d+)/\d+/([1-9]\d*)", counts)  # allocated, idle, other, all
        if not size or not nodes:
            return None
        max_nodes = min(math.inf if size[2] == "infinite" else int(size[2] or size[1]), int(nodes[3]))
        working = int(nodes[1]) + int(nodes[2])
        return cls(name, state, _seconds(max_time) or math.inf, int(size[1]), max_nodes, working)

    def admits(self, job: PendingJob) -> bool:
        return _seconds(job.time_limit) <= self.max_time_s and self.min_nodes <= job.nodes <= self.max_nodes

    def outage(self, job: PendingJob) -> str:
        if self.state not in ("up", "drain"):  # a drained partition still starts the jobs in its queue
            return f"partition {self.name} is {'down' if self.state == 'down' else 'inactive'}"
        if self.working_nodes < job.nodes:
            return f"partition {self.name} has {self.working_nodes} working nodes, for a job of {job.nodes}"
        return ""


def prospect(job: PendingJob, known: Mapping[str, Partition]) -> tuple[State, str]:
    """The job's state, and the reason to show."""
    reason = "" if job.reason == "None" else job.reason
    over_a_limit = _OVER_A_LIMIT.fullmatch(reason)
    unknown = [name for name in job.partitions if name not in known]
    fitting = [known[name] for name in job.partitions if name in known and known[name].admits(job)]
    outages = [partition.outage(job) for partition in fitting]
    if outages and all(outages) and not unknown:
        return State.BLOCKED, "; ".join(outages)
    if over_a_limit:
        if len(job.partitions) == 1 or not (fitting or unknown):
            return State.NEVER_STARTS, reason
        if len(fitting) + len(unknown) < len(job.partitions):
            return State.QUEUED, f"waiting for {', '.join([*(it.name for it in fitting), *unknown])}"
        return State.BLOCKED, reason  # a limit that sinfo does not show, of some partitions or of all
    is_down = reason in ("PartitionDown", "PartitionInactive") and all(outages)
    if is_down or _NEEDS_SOMEONE.fullmatch(reason) or (job.required_nodes and _NODE_IS_OUT.fullmatch(reason)):
        return State.BLOCKED, reason
    return State.QUEUED, reason


def _seconds(clock: str) -> int:
    """From `[[days-]hours:]minutes:seconds`. A word such as `infinite` gives 0."""
    found = re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+)", clock)
    parts = found.groups("0") if found else ("0",) * 4
    return sum(int(part) * unit for part, unit in zip(parts, (86400, 3600, 60, 1), strict=True))
