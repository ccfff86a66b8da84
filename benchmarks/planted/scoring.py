"""A diagnosis beside the right answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.planted.programs import Answer
from benchmarks.planted.runs import ANSWER, run_seed
from popassess.core.diagnosis import Finding
from popassess.metrics import assess
from popassess.profiles import read

_ATTEMPTS = 3


@dataclass(frozen=True)
class Score:
    answer: Answer
    findings: tuple[Finding, ...]
    doubts: tuple[str, ...] = ()  # such as that of a busy machine

    @property
    def is_right(self) -> bool:
        """The first finding names the cause, and blames no other rank; or there rightly is none."""
        answer = self.answer
        if not answer.functions or not self.findings:
            return not (answer.functions or self.findings or self.doubts)
        first = self.findings[0]
        path = _functions(first)
        return (
            bool(path)
            and path[-1] in answer.functions
            and answer.functions[0] in path
            and first.symptom.startswith(answer.symptom)
            and (not answer.ranks or first.ranks == answer.ranks)
        )

    @property
    def innocent(self) -> list[str]:
        """What findings name, other than the guilty functions and what these call."""
        answer = self.answer
        guilty = {*answer.functions[:1], *answer.parts, *answer.one_off}
        return [each.region for each in self.findings if each.region and guilty.isdisjoint(_functions(each))]

    def __str__(self) -> str:
        answer = self.answer
        verdict = "WRONG" if not self.is_right else "EXTRA" if self.innocent else "ok"
        found = "; ".join(
            f"{each.symptom} {each.region} {list(each.ranks)} {each.share:.0%}" for each in self.findings
        )
        wanted = " or ".join(answer.functions) or "nothing"
        return f"{verdict:5} {answer.name}: {wanted} {list(answer.ranks)} <- {found} {' '.join(self.doubts)}"


def score(recording: Path) -> Score:
    answer = Answer.model_validate_json((recording.parent / ANSWER).read_text())
    assessment = assess([read(recording)])
    return Score(answer, assessment.findings, assessment.points[0].doubts)


def run_and_score(seed: int, profiler: str, parent: Path) -> Score:
    """A run that is in doubt, or that lost most to other processes, is repeated as its report advises."""
    for _ in range(_ATTEMPTS):
        result = score(run_seed(seed, profiler, parent))
        if not result.doubts and [each.symptom for each in result.findings[:1]] != ["disturbed"]:
            break
    return result


def percentages(scores: Sequence[Score]) -> tuple[float, float]:
    """Of programs whose first finding is right, and of those in which innocent code is named."""
    right, blamed = sum(each.is_right for each in scores), sum(bool(each.innocent) for each in scores)
    return 100 * right / len(scores), 100 * blamed / len(scores)


def _functions(finding: Finding) -> list[str]:
    """An OpenMP construct stands for the function that holds it."""
    path = finding.path or ([finding.region] if finding.region else [])
    return [name for name in path if not name.startswith(("!$omp", "omp_"))]
