"""The keys of a study file that choose and tune its profiler."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from popassess.experiments.fields import AnyCase, Names, Options, Section


def _plain_truth(value: str) -> str:
    return value.lower() if value.lower() in ("true", "false") else value


class ScorepOptions(Section):
    mode: Annotated[Literal["auto", "instrumented", "preload", "python"], AnyCase] = "auto"
    trace: bool = False
    filter: Annotated[Literal["auto", "none"], AnyCase] = "auto"
    exclude: Names = ()  # patterns of region names, left out as well as what the trial run suggests
    include: Names = ()  # patterns that are kept whatever it suggests
    counters: Annotated[Literal["auto", "none"], AnyCase] | Names = "auto"
    total_memory: str | None = Field(None, pattern=r"^\d+[kKmMgG]?[bB]?$")
    instrumenter_flags: Options = ()  # for the build step, such as --io=posix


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
    knobs: dict[str, Annotated[str, AfterValidator(_plain_truth)]] = {}
    flags: Options = ()


class ApsOptions(Section):
    flags: Options = ()


class NsysOptions(Section):
    trace: Annotated[Names, AnyCase] = Field(("mpi", "cuda", "nvtx"), min_length=1)
    mpi_impl: Annotated[Literal["auto", "openmpi", "mpich"], AnyCase] = "auto"
    flags: Options = ()


class ProfilerOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    profiler: Annotated[Literal["builtin", "scorep", "vtune", "aps", "nsys"], AnyCase] = "builtin"
    scorep: ScorepOptions = ScorepOptions()
    vtune: VtuneOptions = VtuneOptions()
    aps: ApsOptions = ApsOptions()
    nsys: NsysOptions = NsysOptions()
