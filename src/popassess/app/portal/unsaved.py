"""A form with typed text that arrived after its session had ended. It travels through the login unstored."""

import re
from typing import Self

from fastapi import Request
from pydantic import Field, ValidationError

from popassess.app.portal.security import own_path
from popassess.core.record import Record

OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


class Unsaved(Record):
    path: str  # where the form goes
    text: str
    fields: dict[str, str] = Field(default_factory=dict)

    @classmethod
    def of(cls, request: Request) -> Self | None:
        """The request's own form if that has a field `text`, or the one that a login form carries."""
        fields = {name: value for name, value in request.state.form.items() if name != "csrf"}
        try:
            if "text" in fields:
                found = cls(path=own_path(request, request.url.path), text=fields.pop("text"), fields=fields)
            else:
                found = cls.model_validate_json(fields.get("unsaved", ""))
        except ValidationError:
            return None
        return found if OWN_PATH.fullmatch(found.path) else None
