"""The findings, a line each, for a terminal. The report explains them."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from popassess.app.plain_table import say
from popassess.core.diagnosis import Finding
from popassess.core.ranges import rank_list

_FINDINGS_SHOWN = 5
_SPELLED = {"io": "I/O", "mpi": "MPI", "openmp": "OpenMP", "disturbed": "disturbed by other processes"}


def print_causes(findings: Sequence[Finding]) -> None:
    shown = findings[:_FINDINGS_SHOWN]
    for point in dict.fromkeys(finding.point for finding in shown):
        say()
        say(f"Causes at {point}, with the share of the runtime that each loses:")
        for finding in shown:
            if finding.point == point:
                say(f"{finding.loss_s:12.3f} s {finding.share:6.1%}  {_cause(finding)}")


def _cause(finding: Finding) -> str:
    at_fault = int(float(finding.evidence.get("ranks_at_fault", len(finding.ranks))))
    ranks = rank_list(finding.ranks) if at_fault <= len(finding.ranks) else f"{at_fault:,} ranks"
    words = (
        " ".join(_SPELLED.get(word, word) for word in finding.symptom.split("_")),
        finding.region and f" in {finding.region}",
        finding.line and f" ({PurePosixPath(finding.file).name}:{finding.line})",
        finding.ranks and f" on {ranks}",
        finding.waits_in and f", seen in {finding.waits_in[-1]}",
        finding.once and ", outside the main loop",
    )
    return "".join(word for word in words if isinstance(word, str))
