"""Types for the flows' parameters, from which Prefect makes its forms."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

Share = Annotated[float, Field(ge=0, lt=1)]  # so that a form refuses 5, typed for 5%
# The fields of Prefect's forms are text areas, where Enter or a paste leaves a line break.
TypedPath = Annotated[Path, AfterValidator(lambda path: Path(str(path).strip()))]
