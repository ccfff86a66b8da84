"""Why a run did not finish."""

from dataclasses import dataclass
from typing import Literal

# `held_up`: the ranks wait for one that is still at work. `running`: nothing was wrong but the time.
Cause = Literal["crash", "deadlock", "held_up", "running", "unclear"]


@dataclass(frozen=True)
class Explanation:
    kind: Cause
    text: str  # a verdict, and then lines that say where the ranks stood
