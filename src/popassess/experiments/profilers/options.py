"""The keys of a study file that choose and tune its profiler. They follow from the registry."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, ConfigDict, create_model

from popassess.experiments.fields import AnyCase, Section
from popassess.experiments.profilers.base import Profiler
from popassess.experiments.profilers.registry import PROFILERS

if TYPE_CHECKING:

    class _Keys(BaseModel):
        profiler: str = "builtin"

else:
    _Keys = create_model(
        "_Keys",
        profiler=(Annotated[Literal[*PROFILERS], AnyCase], "builtin"),
        **{
            name: (profiler.options_type, profiler.options_type())
            for name, profiler in PROFILERS.items()
            if profiler.options_type.model_fields
        },
    )


class ProfilerOptions(_Keys):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @property
    def profiler_type(self) -> type[Profiler]:
        return PROFILERS[self.profiler]

    def options_of(self, name: str) -> Section:
        """The section of the profiler with this name; an empty one if it has no options."""
        return getattr(self, name, None) or PROFILERS[name].options_type()
