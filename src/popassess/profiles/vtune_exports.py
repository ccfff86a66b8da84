"""The reports that `vtune` must export from a result: a job makes them, or the reader does."""

from dataclasses import dataclass

PROGRAMS = ("vtune", "amplxe-cl")  # the second is its name before 2020
FOLDER = "exports"  # inside each node's result folder


@dataclass(frozen=True)
class Export:
    """One report. Its `groupings` are tried in order, since not every result offers every one."""

    file_name: str
    report: str
    groupings: tuple[str, ...] = ("",)
    required: bool = False  # the others fail for collections that lack their data

    def attempts(self, result: str, output: str) -> list[list[str]]:
        """The arguments of `vtune` for each attempt; the first that succeeds is kept."""
        knobs = ["-report-knob", "show-issues=false"] if self.report == "summary" else []
        table = ["-format", "csv", "-csv-delimiter", "tab", *knobs, "-report-output", output]
        return [
            ["-report", self.report, "-r", result, *(["-group-by", grouping] if grouping else []), *table]
            for grouping in self.groupings
        ]


_BY_THREAD = ("process,process-id,thread,module", "thread,module", "thread")

EXPORTS = (
    Export("summary.tsv", "summary", required=True),
    Export("threads.tsv", "hotspots", ("process,process-id,thread,function", *_BY_THREAD)),
    Export("events.tsv", "hw-events", _BY_THREAD),
    Export("functions.tsv", "hotspots", ("function",)),
    Export("lines.tsv", "hotspots", ("source-line",)),
    Export("top-down.tsv", "top-down"),
)
