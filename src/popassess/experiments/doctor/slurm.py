"""Whether Slurm answers, and agrees with the site file."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from typing import NamedTuple

from popassess.experiments.config.site import Site
from popassess.experiments.doctor.check import Check, failed, note, ok
from popassess.experiments.jobs.launcher import core_directives
from popassess.experiments.planning.recipe import Recipe
from popassess.experiments.schedulers.base import clean_environment

_COMMANDS = ("sbatch", "srun", "squeue", "scancel", "sinfo")
_LONGEST_WAIT_S = 60


class _Nodes(NamedTuple):
    """The nodes of one kind in one partition."""

    partition: str
    is_default: bool
    state: str
    cores: int
    cpus: int  # hardware threads


def check_slurm(site: Site, recipe: Recipe) -> Iterator[Check]:
    if missing := [name for name in _COMMANDS if not shutil.which(name)]:
        fix = "Run this on a login node, or set `scheduler: local` in the site file."
        yield failed("Slurm", f"{', '.join(missing)} not found on PATH.", fix)
        return
    answered, listing = _ask("sinfo", "--all", "--noheader", "--exact", "--format=%P|%a|%X|%Y|%c")
    if not answered:
        yield failed("Slurm", listing, "Check SLURM_CONF, and ask an administrator whether slurmctld runs.")
        return
    yield ok("Slurm", f"{_ask('sinfo', '--version')[1]} answers.")
    yield _check_partition(list(_nodes_in(listing)), site, recipe)
    if _ask("sacct", "--noheader", "--allocations", "--starttime=now")[0]:
        yield ok("Accounting", "sacct answers.")
    else:
        yield note(
            "Accounting",
            "sacct does not answer, so energy is not recorded.",
            "None is needed: a job that Slurm has forgotten is judged by its own record.",
        )


def _nodes_in(listing: str) -> Iterator[_Nodes]:
    for name, state, sockets, cores, cpus in re.findall(
        r"(?m)^(.+)\|(\w+)\|(\d+)\+?\|(\d+)\+?\|(\d+)", listing
    ):
        yield _Nodes(name.rstrip("*"), name.endswith("*"), state, int(sockets) * int(cores), int(cpus))


def _check_partition(nodes: list[_Nodes], site: Site, recipe: Recipe) -> Check:
    known = sorted({kind.partition for kind in nodes})
    asked = recipe.settings.partition
    wanted = asked.split(",") if asked else [kind.partition for kind in nodes if kind.is_default]
    if not wanted or set(wanted) - set(known):
        missing = ", ".join(name for name in wanted if name not in known)
        finding = f"There is no partition {missing}." if asked else "There is no default partition."
        return failed("Partition", finding, f"Set `partition` to one of: {', '.join(known)}.")
    ours = [kind for kind in nodes if kind.partition in wanted]
    up = [kind for kind in ours if kind.state == "up"]
    if not up:
        finding = f"{ours[0].partition} is {ours[0].state}."
        return failed("Partition", finding, f"Wait, or choose another of: {', '.join(known)}.")
    unit = "cores" if core_directives(recipe, site) else "CPUs"
    most, name = max((kind.cores if unit == "cores" else kind.cpus, kind.partition) for kind in up)
    if site.cores_per_node > most:
        finding = f"The nodes of {name} have {most} {unit}, but `cores_per_node` is {site.cores_per_node}."
        return failed("Partition", finding, f"Set `cores_per_node` to {most} or fewer in the site file.")
    return ok("Partition", f"{name} is up, with {most} {unit} a node.")


def _ask(*words: str) -> tuple[bool, str]:
    try:
        done = subprocess.run(
            words,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=clean_environment(),
            timeout=_LONGEST_WAIT_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, f"{words[0]} gave no answer: {error}"
    return done.returncode == 0, (done.stderr if done.returncode else done.stdout).strip()
