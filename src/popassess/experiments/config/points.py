"""Job sizes: as a study writes them, and as they fall on a site's nodes."""

import math
import re
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from popassess.core.record import Record
from popassess.experiments.fields import Duration, Section, SlurmWord, Variables

Count = Annotated[int, Field(ge=1, le=10_000_000)]

_SHORT_FORMS = {
    1: ("ranks",),
    2: ("ranks", "threads"),
    3: ("nodes", "ranks_per_node", "threads"),
    4: ("nodes", "ranks_per_node", "threads", "gpus_per_node"),
}


class Layout(Record):
    ranks: int = 1
    threads: int = 1
    nodes: int = 1
    gpus_per_node: int = 0

    @property
    def ranks_per_node(self) -> int:
        """On the fullest node."""
        return math.ceil(self.ranks / self.nodes)

    @property
    def cores(self) -> int:
        return self.ranks * self.threads

    @property
    def cores_per_node(self) -> int:
        return self.ranks_per_node * self.threads

    @property
    def gpus(self) -> int:
        return self.nodes * self.gpus_per_node

    @property
    def label(self) -> str:
        return f"{self.ranks}x{self.threads}"


def label_of(typed: str) -> str:
    """`4` and `4 X 1` both name the layout 4x1."""
    name = re.sub(r"\s", "", typed).lower().replace("×", "x")
    return name if "x" in name else f"{name}x1"


class StudyPoint(Section):
    ranks: Count | None = None
    threads: Count = 1
    nodes: Count | None = None
    ranks_per_node: Count | None = None
    gpus_per_node: int = Field(0, ge=0, le=1000)
    work: float | None = Field(None, gt=0)
    variables: Variables = {}
    time_limit: Duration | None = None
    partition: SlurmWord = ""

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: Any) -> Any:
        if not isinstance(value, str | int):
            return value
        numbers = [number.strip() for number in re.split("[xX×*]", str(value))]
        if len(numbers) not in _SHORT_FORMS or not all(number.isdecimal() for number in numbers):
            raise ValueError(
                f"{str(value)[:40]!r} is not a point: write ranks (8), ranks x threads (4x2), "
                "or nodes x ranks per node x threads x GPUs per node (2x4x8x4)"
            )
        return dict(zip(_SHORT_FORMS[len(numbers)], numbers, strict=True))

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.ranks is None and self.nodes is None:
            raise ValueError("a point needs `ranks` or `nodes`")
        if self.ranks and self.nodes:
            if self.ranks_per_node and self.ranks != self.nodes * self.ranks_per_node:
                raise ValueError(f"{self.nodes} nodes of {self.ranks_per_node} ranks are not {self.ranks}")
            if self.ranks < self.nodes:
                raise ValueError(f"{self.ranks} ranks cannot use {self.nodes} nodes")
        return self

    def layout(self, cores_per_node: int) -> Layout:
        """Nodes are filled unless the point says otherwise."""
        per_node = self.ranks_per_node or max(1, cores_per_node // self.threads)
        ranks = self.ranks or (self.nodes or 1) * per_node
        nodes = self.nodes or math.ceil(ranks / per_node)
        return Layout(ranks=ranks, threads=self.threads, nodes=nodes, gpus_per_node=self.gpus_per_node)
