"""What the owner of a code can change without touching its source, and the answer to their question."""

from collections.abc import Sequence
from dataclasses import dataclass

import jinja2

from popassess.core.assessment import Assessment
from popassess.core.diagnosis import Finding
from popassess.core.record import Notice
from popassess.reports.advice.codes import Code, recognise
from popassess.reports.advice.job import Job
from popassess.reports.advice.question import Answer, answer
from popassess.reports.advice.steps import Step, find_steps
from popassess.reports.facts import Facts
from popassess.reports.notes.parse import NOTES_FILE, Notes


@dataclass(frozen=True)
class Advice:
    answer: Answer | None
    steps: list[Step]
    job: Job | None
    codes: list[Code]


def advise(
    assessment: Assessment, facts: Facts, findings: Sequence[Finding], environment: jinja2.Environment
) -> Advice:
    """`findings` are those that the consultant has let stand."""
    codes, job = recognise(assessment, environment), _job(assessment, facts)
    return Advice(answer(assessment, facts), find_steps(assessment, facts, findings, codes, job), job, codes)


def open_question(assessment: Assessment, notes: Notes) -> list[Notice]:
    found = answer(assessment, Facts(assessment))
    if found is None or not found.is_open or notes.prose.keys() & {"answer", "summary"}:
        return []
    message = f"Page one leaves the owner's question open. Answer it under `# Answer` in {NOTES_FILE}."
    return [Notice(code="open_question", message=message)]


def _job(assessment: Assessment, facts: Facts) -> Job | None:
    """Without a choice of sizes, the measured one. None for a size that only the notes give."""
    if facts.consultants_size and not facts.recommended:
        return None
    point = facts.sizes[facts.recommended.point] if facts.recommended else facts.largest
    is_sound = not point.doubts or any(finding.point == point.label for finding in assessment.findings)
    return Job(point, assessment) if point.size_known and point.runtime_s and is_sound else None
