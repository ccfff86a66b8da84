"""Masks passwords and tokens before anything is shown: the first release stored commands as they were."""

from collections.abc import Iterable
from typing import TypeVar

from popassess.core.assessment import Assessment
from popassess.core.comparison import Comparison
from popassess.core.record import Record
from popassess.support.masking import find_secrets, mask_secrets, mask_secrets_in

_Item = TypeVar("_Item", bound=Record)


def masked_assessment(assessment: Assessment) -> Assessment:
    known = _secrets(assessment)
    return assessment.model_copy(
        update={
            "provenance": mask_secrets_in(assessment.provenance, known),
            "warnings": _masked(assessment.warnings, known, "message"),
            "variant": mask_secrets(assessment.variant, known),
            "variants": _masked(assessment.variants, known, "name"),
        }
    )


def masked_comparison(comparison: Comparison) -> Comparison:
    known = set().union(*map(_secrets, comparison.assessments))
    return comparison.model_copy(
        update={
            "differences": _masked(comparison.differences, known, "old", "new"),
            "warnings": _masked(comparison.warnings, known, "message"),
            "assessments": tuple(map(masked_assessment, comparison.assessments)),
        }
    )


def _secrets(assessment: Assessment) -> set[str]:
    return find_secrets([assessment.provenance, [warning.message for warning in assessment.warnings]])


def _masked(records: Iterable[_Item], known: set[str], *fields: str) -> tuple[_Item, ...]:
    return tuple(
        record.model_copy(update={field: mask_secrets(getattr(record, field), known) for field in fields})
        for record in records
    )
