"""A pending job is cancelled only if no partition can take it, and is not waited for without end."""

import pytest

from popassess.experiments.schedulers.base import State
from popassess.experiments.schedulers.slurm_pending import Partition, PendingJob, prospect

SINFO = """compute|up|1-00:00:00|1-infinite|4/0/0/4
debug|up|10:00|1-2|2/0/0/2
large|up|infinite|3-infinite|4/0/0/4
off|down|infinite|1-infinite|4/0/0/4
draining|drain|infinite|1-infinite|4/0/0/4
broken|up|infinite|1-infinite|0/1/3/4
private|up|infinite|1-infinite|0/0/0/0"""
KNOWN = {it.name: it for line in SINFO.splitlines() if (it := Partition.from_row(line.split("|")))}


@pytest.mark.parametrize(
    ("partitions", "time_limit", "nodes", "reason", "state"),
    [
        ("compute,debug", "1:00:00", 1, "PartitionTimeLimit", State.QUEUED),
        ("compute,debug", "5:00", 3, "PartitionNodeLimit", State.QUEUED),
        ("large,debug", "5:00", 1, "PartitionConfig", State.QUEUED),
        ("private,debug", "1:00:00", 1, "PartitionTimeLimit", State.QUEUED),
        ("compute,debug", "1-00:01:00", 1, "PartitionTimeLimit", State.NEVER_STARTS),
        ("large,debug", "1:00:00", 2, "PartitionNodeLimit", State.NEVER_STARTS),
        ("compute,debug", "5:00", 1, "QOSMaxWallDurationPerJobLimit", State.BLOCKED),
        ("compute", "5:00", 1, "QOSMaxWallDurationPerJobLimit", State.NEVER_STARTS),
        ("debug", "1:00:00", 1, "Priority", State.QUEUED),  # a QoS can lift a partition's limit
        ("off", "5:00", 1, "Resources", State.BLOCKED),
        ("off,debug", "1:00:00", 1, "PartitionTimeLimit", State.BLOCKED),
        ("off,compute", "5:00", 1, "PartitionDown", State.QUEUED),
        ("private", "5:00", 1, "PartitionDown", State.BLOCKED),
        ("draining", "5:00", 1, "Resources", State.QUEUED),
        ("broken", "5:00", 2, "PartitionNodeLimit", State.BLOCKED),
        ("broken", "5:00", 1, "ReqNodeNotAvail, UnavailableNodes:n[2-4]", State.QUEUED),
        ("compute", "5:00", 1, "launch failed requeued held", State.BLOCKED),
        ("compute", "5:00", 1, "AssocGrpCPUMinutesLimit", State.BLOCKED),
        ("compute", "5:00", 1, "AssocGrpCPURunMinutesLimit", State.QUEUED),
        ("compute", "5:00", 1, "QOSMaxJobsPerUserLimit", State.QUEUED),
    ],
)
def test_the_reason_is_weighed_against_every_partition(partitions, time_limit, nodes, reason, state):
    assert prospect(PendingJob(partitions.split(","), time_limit, nodes, "", reason), KNOWN)[0] is state
