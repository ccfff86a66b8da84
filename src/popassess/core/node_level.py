"""What a sampling profiler or a compiler says about the code inside one node."""

from popassess.core.record import Record

# The region for sampled time that the profiler gives to no function. It counts in every total and share,
# but it is no place in the code, so it is never listed or advised.
NOT_BROKEN_DOWN = "[not broken down]"


class Indicator(Record):
    """One figure, such as CPI or a top-down category. `depth` nests it under the one before."""

    name: str
    value: float
    unit: str = ""
    group: str = ""
    depth: int = 0


class HotLine(Record):
    file: str
    line: int
    time_s: float
    function: str = ""


class HotPath(Record):
    frames: tuple[str, ...]  # outermost first
    time_s: float


class NodeLevel(Record):
    indicators: tuple[Indicator, ...] = ()
    hot_lines: tuple[HotLine, ...] = ()
    hot_paths: tuple[HotPath, ...] = ()


class LoopRemark(Record):
    """A compiler's verdict on one loop."""

    function: str
    file: str
    line: int
    vectorised: bool
    outer_lines: tuple[int, ...] = ()  # of the loops around it in the same file, innermost first
    reason: str = ""
    vector_length: int | None = None
    estimated_speedup: float | None = None
    region: str = ""  # the hot spot that holds the loop, once it is attached to an assessment
