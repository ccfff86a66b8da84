"""Leave an assessment's files in its folder and record it in the history."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.assessment import Assessment
from ..core.errors import PopassessError
from ..core.files import together
from ..core.settings import Branding
from ..history import History
from ..reports import Rendered, write_report


@dataclass(frozen=True)
class Published:
    assessment: Assessment
    rendered: Rendered
    id: str  # in the history


def publish(
    assessment: Assessment,
    folder: Path,
    branding: Branding,
    recipients: Sequence[str] = (),
    *,
    acknowledge: bool = False,
) -> Published:
    folder.mkdir(parents=True, exist_ok=True)
    with together():  # the numbers and their report change as one
        assessment.save(folder)
        rendered = write_report(assessment, folder, branding=branding, acknowledge=acknowledge)
    try:
        with History.open() as history:
            key = history.record(assessment, folder, branding=branding, recipients=recipients)
    except PopassessError as error:
        raise PopassessError(
            f"The report is in {folder}, but it was not recorded in the history. {error.cause}",
            f"{error.fix} Then `popassess report {folder}` records it.".strip(),
        ) from error
    return Published(assessment, rendered, key)
