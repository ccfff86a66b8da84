"""The base of everything that is stored as JSON."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Record(BaseModel):
    """An immutable value that cannot hold NaN or infinity."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True, populate_by_name=True)

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)


def left_out_when_empty(default: Any = None) -> Any:
    """For a field that is new in a released format. Ids hash the JSON, so records without it keep theirs."""
    return Field(default, exclude_if=lambda value: value == default)


class Notice(Record):
    """A warning with a stable code, such as `overhead`."""

    code: str
    message: str
