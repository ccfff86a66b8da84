"""What a running study tells whoever watches it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from popassess.experiments.state.journal import JobRecord, Stage


@dataclass(frozen=True)
class Progress:
    total: int = 0
    done: int = 0
    failed: int = 0
    running: int = 0
    queued: int = 0
    message: str = ""


OnProgress = Callable[[Progress], None]


def progress_of(total: int, started: Sequence[JobRecord], obstacle: str) -> Progress:
    """The message names the obstacle, or else a job that runs, or else one that is queued."""
    stages = Counter(record.last.stage for record in started)
    opened = (record for record in started if record.last.is_open)
    message = ""
    if obstacle:
        message = f"Waiting, {obstacle}"
    elif first := min(opened, key=lambda record: record.last.stage is not Stage.RUNNING, default=None):
        detail = f" ({first.last.detail})" if first.last.detail else ""
        message = f"{first.title}: {first.last.stage}{detail}"
    return Progress(
        total=total,
        done=stages[Stage.DONE],
        failed=stages[Stage.FAILED],
        running=stages[Stage.RUNNING],
        queued=stages[Stage.QUEUED] + stages[Stage.SUBMITTING],
        message=" ".join(message.split()),
    )
