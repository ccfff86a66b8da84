"""The `scorep:` section of a study file."""

from typing import Annotated, Literal

from pydantic import Field

from popassess.experiments.fields import AnyCase, Names, Options, Section


class ScorepOptions(Section):
    mode: Annotated[Literal["auto", "instrumented", "preload", "python"], AnyCase] = "auto"
    trace: bool = False
    filter: Annotated[Literal["auto", "none"], AnyCase] = "auto"
    exclude: Names = ()  # patterns of region names, left out as well as what the trial run suggests
    include: Names = ()  # patterns that are kept whatever it suggests
    counters: Annotated[Literal["auto", "none"], AnyCase] | Names = "auto"
    total_memory: str | None = Field(None, pattern=r"^\d+[kKmMgG]?[bB]?$")
    instrumenter_flags: Options = ()  # for the build step, such as --io=posix
