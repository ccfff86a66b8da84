"""The keys of a study file that choose and tune its profiler."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ...core.record import Record


def _folded(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return value.split() if isinstance(value, str) else value


def _comma_listed(value: Any) -> Any:
    return _listed(value.replace(",", " ") if isinstance(value, str) else value)


AnyCase = BeforeValidator(_folded)
Words = Annotated[tuple[str, ...], BeforeValidator(_listed)]  # a list, or one line of words
Names = Annotated[tuple[str, ...], BeforeValidator(_comma_listed)]


class Section(Record):
    model_config = ConfigDict(extra="forbid")


class ScorepOptions(Section):
    mode: Annotated[Literal["auto", "instrumented", "preload", "python"], AnyCase] = "auto"
    trace: bool = False
    filter: Annotated[Literal["auto", "none"], AnyCase] = "auto"
    exclude: Names = ()  # patterns of region names, left out as well as what the trial run suggests
    include: Names = ()  # patterns that are kept whatever it suggests
    counters: Annotated[Literal["auto", "none"], AnyCase] | Names = "auto"
    total_memory: str | None = Field(None, pattern=r"^\d+[kKmMgG]?[bB]?$")
    instrumenter_flags: Words = ()  # for the build step, such as --io=posix


Analysis = Literal[
    "hotspots",
    "hpc-performance",
    "uarch-exploration",
    "threading",
    "memory-access",
    "performance-snapshot",
    "gpu-offload",
    "gpu-hotspots",
]


class VtuneOptions(Section):
    collect: Annotated[Analysis, AnyCase] = "hotspots"
    sampling: Annotated[Literal["sw", "hw"], AnyCase] = "sw"  # for hotspots and threading
    ranks: Annotated[Literal["all", "one-per-node"], AnyCase] = "all"
    trace_mpi: bool = True
    knobs: dict[str, str] = {}
    flags: Words = ()


class ApsOptions(Section):
    flags: Words = ()


class NsysOptions(Section):
    trace: Names = Field(("mpi", "cuda", "nvtx"), min_length=1)
    mpi_impl: Annotated[Literal["auto", "openmpi", "mpich"], AnyCase] = "auto"
    flags: Words = ()


class ProfilerOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    profiler: Annotated[Literal["builtin", "scorep", "vtune", "aps", "nsys"], AnyCase] = "builtin"
    scorep: ScorepOptions = ScorepOptions()
    vtune: VtuneOptions = VtuneOptions()
    aps: ApsOptions = ApsOptions()
    nsys: NsysOptions = NsysOptions()
