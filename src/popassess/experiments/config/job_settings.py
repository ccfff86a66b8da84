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

# Options that would undo the plan, or hide a job from us, and what to use instead.
_RESERVED = {
    "points": ("--nodes", "-N", "--ntasks", "-n", "--ntasks-per-node", "--cpus-per-task", "-c"),
    "time_limit": ("--time", "-t"),
    "repeats": ("--array", "-a"),
    "": (
        *("--job-name", "-J", "--output", "-o", "--error", "-e", "--chdir", "-D", "--clusters", "-M"),
        *("--wrap", "--wait", "--requeue", "--test-only"),
    ),
}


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
    def _not_ours(cls, options: tuple[str, ...]) -> tuple[str, ...]:
        for option in options:
            name = option.partition("=")[0] if option.startswith("--") else option[:2]
            for key, names in _RESERVED.items():
                if name in names:
                    advice = f"use `{key}`" if key else "remove it"
                    raise ValueError(f"popassess decides {name} itself; {advice}")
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
