"""The bash script of one attempt. Every word that a user chose is quoted."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from popassess.experiments.attempt_folder import CHANGED, CLAIM, FACTS, LOG, PRIVATE, SCRIPT, SHARED_LIST
from popassess.experiments.config.site import Site
from popassess.experiments.fields import clock
from popassess.experiments.jobs.disk_space import COMPLAINT, PROBE_BYTES
from popassess.experiments.jobs.file_copies import FileCopies
from popassess.experiments.jobs.launcher import core_directives, launcher
from popassess.experiments.jobs.watched import Watched
from popassess.experiments.planning.recipe import Recipe, Surroundings
from popassess.experiments.profilers.base import Launch

_OPENING = f"""
record() {{ printf '%s=%s\\n' "$1" "$2" >>"$popassess_folder/{FACTS}"; }}
give_up() {{ record gave_up "$1"; exit 1; }}
differs() {{ [[ $(if [[ $1 == *@* ]]; then stat -Lc %s@%Y -- "$2"; else sha256sum <"$2"; fi) != "$1"* ]]; }}
is_new() {{ [[ $1 -nt {CLAIM} ]] && echo yes; }}
disk_is_full() (
    LC_ALL=C probe=$popassess_folder/{PRIVATE}/probe
    complaint=$({{ LC_ALL=C head -c {PROBE_BYTES} /dev/urandom >"$probe"; }} 2>&1; rm -f "$probe")
    signs='{COMPLAINT.pattern}'; [[ $complaint =~ $signs ]]
)
popassess_folder=$PWD
# An attempt starts once, even if its job is requeued or was submitted twice.
mkdir {CLAIM} 2>/dev/null || {{ record started_again yes; exit 1; }}
trap 'exit 143' TERM
trap 'trap "" TERM; disk_is_full && record disk_full yes; record ended "$(date +%s.%N)"' EXIT
record began "$(date +%s.%N)" || exit 1
chmod --reference={SCRIPT} {LOG} 2>/dev/null
record job_id "$SLURM_JOB_ID"
record hosts "$(if [[ $SLURM_JOB_ID ]]; then scontrol show hostnames; else uname -n; fi | tr '\\n' ' ')"
record cpu_model "$(LC_ALL=C lscpu | sed -n '/^Model name: */{{s///p;q}}')"
record cpus "$(getconf _NPROCESSORS_ONLN)"
"""
# Debian's /etc/profile replaces PATH, so ours goes back in front.
_FIND_MODULE = """if ! type module >/dev/null 2>&1; then
    popassess_path=$PATH; source /etc/profile >/dev/null 2>&1; PATH=$popassess_path:$PATH
fi"""
# After `sbatch --export=NONE`, srun would start the ranks without PATH, the modules or our variables.
_EXPORT_TO_RANKS = "export SLURM_EXPORT_ENV=ALL; unset SRUN_EXPORT_ENV"
_END_WITH_STATUS = '{ record exit_status "$?"; exit 1; }'
_SHARED_INPUT_WRITTEN = (
    f"""[[ $(xargs -0r sh -c 'find "$@" -newer {SCRIPT} -print -quit' sh <{SHARED_LIST}) ]]"""
)


def job_script(recipe: Recipe, site: Site, folder: Path, launch: Launch, watched: Watched, mpi: bool) -> str:
    """Without `mpi`, the command runs once, with no launcher."""
    start = launcher(recipe, site) if mpi else Launch(())
    container = recipe.surroundings.container
    stdin = shlex.quote(recipe.stdin or "/dev/null")
    check = shlex.join((*start.command, *container, *launch.beforehand))
    copies = FileCopies(recipe.named_files, folder)
    on_slurm = site.scheduler == "slurm"
    # Local jobs run one at a time, so a write to a shared copy cannot disturb another run.
    shares_inputs = on_slurm and bool(recipe.named_files.paths)
    lines = [
        "#!/bin/bash",
        *(_directives(recipe, site) if on_slurm else ()),
        f"cd {shlex.quote(str(folder))} || exit 1",
        _OPENING,
        *([f"[[ -e {CHANGED} ]] && give_up changed"] if watched.on_this_host else ()),
        *([f"{_SHARED_INPUT_WRITTEN} && give_up shared_input_written"] if shares_inputs else ()),
        *copy_inputs(recipe.inputs),
        "export PYTHONDONTWRITEBYTECODE=1  # or Python would write beside the user's scripts",
        *_exports(start.environment),
        *set_up(recipe.surroundings, [_EXPORT_TO_RANKS] if on_slurm else ()),
        'cd "$popassess_folder" || exit 1',
        'record modules "$LOADEDMODULES"',
        *_exports(launch.environment),
        *(
            f"differs {digest} {shlex.quote(copies.path_for(path))} && give_up changed:{n}"
            for n, (path, digest) in enumerate(watched.fixed.items())
        ),
        *(
            f"differs {digest} {shlex.quote(path)} && record differs:{digest} yes"
            for path, digest in watched.arguments.items()
        ),
        *(_prefer_own_files(copies) if recipe.surroundings.study_setup else ()),
        *([f"{check} </dev/null || {_END_WITH_STATUS}"] if launch.beforehand else ()),
        "",
        "trap 'record suspended yes' CONT",
        'record launched "$(date +%s.%N)"',
        f"{shlex.join((*launch.around_launcher, *start.command, *container, *launch.command))} <{stdin}",
        "status=$?",
        'record returned "$(date +%s.%N)"',
        "trap - CONT",
        *([f"{_SHARED_INPUT_WRITTEN} && record gave_up shared_input_written"] if shares_inputs else ()),
        *(
            f'record wrote:{digest} "$(is_new {shlex.quote(path)})"'
            for path, digest in watched.arguments.items()
        ),
        *(f"((status)) || {shlex.join((*container, *words))} </dev/null" for words in launch.afterwards),
        'record exit_status "$status"',
        'exit "$status"',
    ]
    return "\n".join(lines) + "\n"


def copy_inputs(inputs: Iterable[Path]) -> Iterator[str]:
    return (f"cp -RL -- {shlex.quote(str(path))} . || give_up staging" for path in inputs)


def set_up(surroundings: Surroundings, defaults: Sequence[str] = ()) -> Iterator[str]:
    """Shell lines that load modules and set the environment. They call `give_up` on failure.

    The lines in `defaults` run before the study's own, and undo what the site's set-up does.
    """
    texts = (surroundings.site_setup, surroundings.study_setup)
    if surroundings.modules or any("module" in text for text in texts):
        yield _FIND_MODULE
    if surroundings.site_setup:
        yield f"eval {shlex.quote(surroundings.site_setup)} || give_up setup"
    for module in surroundings.modules:
        yield f"module load {shlex.quote(module)} || give_up modules"
    yield from defaults
    if surroundings.study_setup:
        yield f"eval {shlex.quote(surroundings.study_setup)} || give_up setup"
    if any(texts):
        yield "set +eu"
    yield from _exports(dict(surroundings.environment))


def _prefer_own_files(copies: FileCopies) -> Iterator[str]:
    """If `setup` makes a file that the command names, that one counts, not the user's of the same name."""
    for relative, copy in copies.by_relative_path().items():
        own = shlex.quote(str(relative))
        yield f"[[ -f {own} ]] && ln -sfr -- {own} {shlex.quote(str(copy))}"


def _exports(variables: Mapping[str, str]) -> Iterator[str]:
    return (f"export {name}={shlex.quote(value)}" for name, value in variables.items())


def _directives(recipe: Recipe, site: Site) -> Iterator[str]:
    layout, settings = recipe.layout, recipe.settings
    options = {
        "nodes": layout.nodes,
        "ntasks": layout.ranks,
        "ntasks-per-node": 0 if layout.ranks % layout.nodes else layout.ranks_per_node,
        "cpus-per-task": layout.threads,
        "gpus-per-node": layout.gpus_per_node,
        "time": clock(recipe.time_limit_s),
        "partition": settings.partition,
        "account": settings.account,
        "qos": settings.qos,
        "constraint": settings.constraint,
        "reservation": settings.reservation,
        "mem": settings.memory,
    }
    yield from (f"#SBATCH --{name}={shlex.quote(str(value))}" for name, value in options.items() if value)
    yield "#SBATCH --open-mode=append" + " --exclusive" * settings.exclusive
    yield from (f"#SBATCH {option}" for option in core_directives(recipe, site))
    if settings.sbatch_options:
        yield f"#SBATCH {shlex.join(settings.sbatch_options)}"
