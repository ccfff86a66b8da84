"""What the correctness checks found, and what they ran."""

from collections.abc import Iterable, Sequence
from typing import Literal, Self

from popassess.core.record import Record

CheckName = Literal["mpi", "races"]
Tool = Literal["must", "archer"]
Severity = Literal["error", "warning", "note"]

FILE_NAME = "checks.json"
TOOL_NAMES: dict[Tool, str] = {"must": "MUST", "archer": "Archer"}
INCOMPLETE = "incomplete_check"  # the kind that stands for a check that did not see the whole run


class Place(Record):
    """An MPI call, or an access to memory, that takes part in a defect."""

    action: str  # `MPI_Recv`, `read` or `write`
    function: str = ""
    file: str = ""  # relative to the source, or else only its name
    line: int | None = None
    rank: int | None = None
    thread: str = ""

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}" if self.file and self.line else self.file


class Defect(Record):
    """One fault in the source, however many ranks, threads and iterations met it."""

    tool: Tool
    severity: Severity
    kind: str
    message: str
    file: str = ""
    line: int | None = None
    ranks: tuple[int, ...] = ()
    function: str = ""
    call: str = ""
    variable: str = ""
    code: str = ""  # the tool's own name for it
    places: tuple[Place, ...] = ()  # both accesses of a race; what MUST calls references, in its order
    variants: tuple[str, ...] = ()

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}" if self.file and self.line else self.file

    @property
    def title(self) -> str:
        return self.kind.replace("_", " ")


class CheckRun(Record):
    """One run under one tool. `ranks` are the program's, without the tool's own process."""

    check: CheckName
    tool: Tool
    variant: str = ""
    ranks: int
    threads: int
    complete: bool = False  # the tool watched the program from its start to a good end
    remark: str = ""  # why it is not complete, or what limits it

    @property
    def tool_name(self) -> str:
        return TOOL_NAMES[self.tool]

    @property
    def title(self) -> str:
        ranks = f"{self.ranks} rank{'s' * (self.ranks > 1)}"
        threads = f" with {self.threads} threads{' each' * (self.ranks > 1)}" if self.threads > 1 else ""
        return f"{self.tool_name} on {ranks}{threads}" + (f" ({self.variant})" if self.variant else "")


class Checked(Record):
    """The content of `checks.json`. An assessment has the same two fields."""

    correctness: tuple[Defect, ...] = ()
    checks: tuple[CheckRun, ...] = ()

    @classmethod
    def of(cls, defects: Iterable[Defect], runs: Iterable[CheckRun]) -> Self:
        """An incomplete check adds a warning, so that an empty list always means a clean run."""
        runs = tuple(runs)
        gaps = (
            Defect(
                tool=run.tool,
                severity="warning",
                kind=INCOMPLETE,
                message=f"{run.title} did not check the whole run: {run.remark}.",
            )
            for run in runs
            if not run.complete
        )
        return cls(correctness=(*merged(defects), *gaps), checks=runs)

    @property
    def defects(self) -> list[Defect]:
        return [defect for defect in self.correctness if defect.kind != INCOMPLETE]

    @property
    def errors(self) -> list[Defect]:
        return [defect for defect in self.correctness if defect.severity == "error"]

    @property
    def incomplete(self) -> list[CheckRun]:
        return [run for run in self.checks if not run.complete]


class DefectOutcome(Record):
    """What became of an error between two assessments."""

    status: Literal["new", "fixed", "remains", "unknown"]
    defect: Defect  # as the new assessment has it, if it does
    in_new: bool
    reason: str = ""  # why it is unknown


def error_list(errors: Sequence[Defect]) -> str:
    """For a sentence: "2 correctness errors (data race at a.c:5, leak at b.c:9)"."""
    named = ", ".join(each.title + f" at {each.where}" * bool(each.where) for each in errors[:3])
    count = f"{len(errors)} correctness errors" if errors[1:] else "a correctness error"
    return f"{count} ({named}{', …' * bool(errors[3:])})"


def merged(defects: Iterable[Defect]) -> list[Defect]:
    """One for each fault, the errors first. A repeat adds its ranks and its variant to the first."""
    found: dict[object, Defect] = {}
    for defect in defects:
        spots = {(defect.file, defect.line), *((each.file, each.line) for each in defect.places)}
        lines = frozenset((file, line) for file, line in spots if line)
        what = (defect.tool, defect.severity, defect.code, defect.variable)
        key = what, lines or (defect.call, defect.function, defect.message)
        first = found.setdefault(key, defect)
        found[key] = first.model_copy(
            update={
                "ranks": tuple(sorted({*first.ranks, *defect.ranks})),
                "variants": tuple(dict.fromkeys(first.variants + defect.variants)),
            }
        )
    order = ("error", "warning", "note")
    urgency = {"collective_mismatch": 0, "deadlock": 1, "leak": 3}  # the first can cause the second
    return sorted(
        found.values(),
        key=lambda each: (order.index(each.severity), urgency.get(each.kind, 2), each.file, each.line or 0),
    )
