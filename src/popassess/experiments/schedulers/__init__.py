"""The schedulers, and the record that finds one again."""

import os
from typing import Literal

from popassess.core.record import Record
from popassess.experiments.schedulers.base import Scheduler
from popassess.experiments.schedulers.local import Local
from popassess.experiments.schedulers.slurm import Slurm


class Cluster(Record):
    scheduler: Literal["local", "slurm"]
    slurm_conf: str = ""

    @classmethod
    def current(cls, scheduler: Literal["local", "slurm"]) -> "Cluster":
        conf = os.environ.get("SLURM_CONF", "") if scheduler == "slurm" else ""
        return cls(scheduler=scheduler, slurm_conf=conf)

    def connect(self) -> Scheduler:
        return Slurm(self.slurm_conf) if self.scheduler == "slurm" else Local()
