"""The keys that both a site and a study may set. The study's win, or add to the site's."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from popassess.experiments.fields import (
    AnyCase,
    Names,
    Options,
    Section,
    ShellText,
    SlurmOptions,
    SlurmWord,
    Variables,
    Words,
)
from popassess.experiments.schedulers.slurm_options import find_options

# Options that would undo the plan or hide a job from us, each with what to do instead.
_RESERVED = {
    **dict.fromkeys(
        ("--nodes", "--ntasks", "--ntasks-per-node", "--tasks-per-node", "--cpus-per-task"), "use `points`"
    ),
    "--time": "use `time_limit`",
    "--array": "use `repeats`",
    **dict.fromkeys(("--job-name", "--output", "--error", "--chdir", "--workdir", "--clusters"), "remove it"),
    **dict.fromkeys(("--wrap", "--wait", "--requeue", "--test-only"), "remove it"),
    **dict.fromkeys(("--help", "--usage", "--version"), "remove it"),
}
_RANK_COUNTS = ("-n", "--n", "-np", "--np", "-c")


class JobSettings(Section):
    partition: SlurmWord = ""
    account: SlurmWord = ""
    qos: SlurmWord = ""
    constraint: SlurmWord = ""
    reservation: SlurmWord = ""
    memory: SlurmWord = ""  # per node
    exclusive: bool = True
    pinning: Annotated[Literal["default", "cores", "none"], AnyCase] = "default"
    sbatch_options: SlurmOptions = ()
    srun_options: Options = ()
    mpiexec_options: Options = ()
    modules: Names = ()
    setup: ShellText = ""
    environment: Variables = {}
    container: Words = ()
    budget_core_hours: float | None = Field(None, ge=0)

    @field_validator("sbatch_options", "srun_options")
    @classmethod
    def _no_reserved_option(cls, options: tuple[str, ...]) -> tuple[str, ...]:
        for name, _ in find_options(options, _RESERVED):
            spelling = "" if any(word.partition("=")[0] == name for word in options) else ", in any spelling"
            raise ValueError(f"popassess decides {name} itself{spelling}; {_RESERVED[name]}")
        return options

    @field_validator("srun_options")
    @classmethod
    def _keeps_the_environment(cls, options: tuple[str, ...]) -> tuple[str, ...]:
        for _, value in find_options(options, ["--export"]):
            if "ALL" not in value.upper().split(","):
                raise ValueError(
                    f"with --export={value.partition('=')[0]} the ranks would run without their modules, "
                    "thread count and `environment`; move the option to `sbatch_options`"
                )
        return options

    @field_validator("mpiexec_options")
    @classmethod
    def _no_rank_count(cls, options: tuple[str, ...]) -> tuple[str, ...]:
        for option in options:
            if (name := option.partition("=")[0]) in _RANK_COUNTS:
                raise ValueError(f"popassess decides {name} itself; use `points`")
        return options


def combined(site: JobSettings, study: JobSettings) -> JobSettings:
    """`setup` is left to the caller: the site's runs before the modules are loaded, the study's after."""
    values = {
        key: getattr(study if key in study.model_fields_set else site, key)
        for key in JobSettings.model_fields
    }
    for key in ("sbatch_options", "srun_options", "mpiexec_options", "modules"):
        values[key] = getattr(site, key) + getattr(study, key)
    budgets = [file.budget_core_hours for file in (site, study) if file.budget_core_hours is not None]
    values["budget_core_hours"] = min(budgets, default=None)
    values["environment"] = site.environment | study.environment
    return JobSettings.model_construct(**values)
