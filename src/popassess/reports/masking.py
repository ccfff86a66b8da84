"""Masks passwords and tokens in a comparison, whose assessments may hold commands as they were typed."""

from collections.abc import Iterable
from typing import TypeVar

from popassess.core.comparison import Comparison
from popassess.core.record import Record
from popassess.support.masking import find_secrets, mask_assessment, mask_secrets

_Item = TypeVar("_Item", bound=Record)


def masked_comparison(comparison: Comparison) -> Comparison:
    known = find_secrets([assessment.provenance for assessment in comparison.assessments])

    def masked(records: Iterable[_Item], *fields: str) -> tuple[_Item, ...]:
        return tuple(
            record.model_copy(update={field: mask_secrets(getattr(record, field), known) for field in fields})
            for record in records
        )

    return comparison.model_copy(
        update={
            "differences": masked(comparison.differences, "old", "new"),
            "warnings": masked(comparison.warnings, "message"),
            "assessments": tuple(map(mask_assessment, comparison.assessments)),
        }
    )
