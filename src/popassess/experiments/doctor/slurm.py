"""Whether Slurm answers, and agrees with the site file."""

import shutil
import subprocess
from collections.abc import Iterator

from popassess.experiments.config.site import Site
from popassess.experiments.doctor.check import Check, failed, note, ok
from popassess.experiments.schedulers.base import clean_environment

_COMMANDS = ("sbatch", "srun", "squeue", "scancel", "sinfo")
_LONGEST_WAIT_S = 60


def check_slurm(site: Site, partition: str) -> Iterator[Check]:
    if missing := [name for name in _COMMANDS if not shutil.which(name)]:
        fix = "Run this on a login node, or set `scheduler: local` in the site file."
        yield failed("Slurm", f"{', '.join(missing)} not found on PATH.", fix)
        return
    answered, listing = _ask("sinfo", "--all", "--noheader", "--exact", "--format=%P|%a|%c")
    if not answered:
        yield failed("Slurm", listing, "Check SLURM_CONF, and ask an administrator whether slurmctld runs.")
        return
    yield ok("Slurm", f"{_ask('sinfo', '--version')[1]} answers.")
    yield _check_partition([line.split("|") for line in listing.splitlines()], partition, site.cores_per_node)
    if _ask("sacct", "--noheader", "--allocations", "--starttime=now")[0]:
        yield ok("Accounting", "sacct answers.")
    else:
        yield note(
            "Accounting",
            "sacct does not answer, so energy is not recorded.",
            "None is needed: a job that Slurm has forgotten is judged by its own record.",
        )


def _check_partition(rows: list[list[str]], wanted: str, cores: int) -> Check:
    rows = [row for row in rows if len(row) == 3]
    names = ", ".join(sorted({row[0].rstrip("*") for row in rows}))
    ours = [row for row in rows if (row[0].rstrip("*") in wanted.split(",") if wanted else "*" in row[0])]
    if not ours:
        finding = f"There is no partition {wanted}." if wanted else "There is no default partition."
        return failed("Partition", finding, f"Set `partition` to one of: {names}.")
    name = ours[0][0].rstrip("*")
    if all(state != "up" for _, state, _ in ours):
        return failed("Partition", f"{name} is {ours[0][1]}.", f"Wait, or choose another of: {names}.")
    most = max(int(cpus.rstrip("+")) for _, _, cpus in ours)
    if cores > most:
        finding = f"The nodes of {name} have {most} CPUs, but `cores_per_node` is {cores}."
        return failed("Partition", finding, f"Set `cores_per_node` to {most} or fewer in the site file.")
    return ok("Partition", f"{name} is up, with {most} CPUs a node.")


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
