"""The `srun` or `mpiexec` line that starts a run's ranks, and their place on the cores."""

import os

from popassess.experiments.config.site import Site
from popassess.experiments.planning.recipe import Recipe
from popassess.experiments.profilers.base import Launch
from popassess.experiments.schedulers.slurm_options import find_options

_THREAD_CHOICES = ("--hint", "--threads-per-core", "--extra-node-info")
_ONE_THREAD = ("1", "nomultithread", "compute_bound", "memory_bound")
_CANCEL_A_HINT = ("--ntasks-per-core", "--cores-per-socket", "--sockets-per-node")


def launcher(recipe: Recipe, site: Site) -> Launch:
    """Its environment is a set of defaults, which the study's own may replace."""
    environment = {"OMP_NUM_THREADS": str(recipe.layout.threads)}
    oversubscribed = _is_oversubscribed(recipe, site)
    pinning = "none" if oversubscribed else recipe.settings.pinning
    if pinning == "cores":
        environment |= {"OMP_PLACES": "cores", "OMP_PROC_BIND": "close"}
    if site.scheduler == "slurm" and site.launcher == "srun":
        return Launch(_srun(recipe, site, pinning), environment)
    words = (*site.mpiexec_words, "-n", str(recipe.layout.ranks), *recipe.settings.mpiexec_options)
    return Launch(words, environment | _mpiexec_environment(recipe, pinning, oversubscribed))


def core_directives(recipe: Recipe, site: Site) -> tuple[str, ...]:
    """Options for sbatch that give each thread a core: Slurm's "CPU" is otherwise a hardware thread.

    srun inherits them. There are none if the site or the study chooses for itself.
    """
    sbatch, srun = recipe.settings.sbatch_options, recipe.settings.srun_options
    asked = [*find_options(srun, _THREAD_CHOICES), *find_options((*sbatch, *srun), ["--ntasks-per-core"])]
    shares_cores = any(value.lower() not in _ONE_THREAD for _, value in asked)
    if shares_cores or _is_oversubscribed(recipe, site) or any(find_options(sbatch, _THREAD_CHOICES)):
        return ()
    return ("--threads-per-core=1" if any(find_options(sbatch, _CANCEL_A_HINT)) else "--hint=nomultithread",)


def _is_oversubscribed(recipe: Recipe, site: Site) -> bool:
    return recipe.layout.cores_per_node > site.cores_per_node


def _srun(recipe: Recipe, site: Site, pinning: str) -> tuple[str, ...]:
    layout = recipe.layout
    # Some versions of srun do not inherit the job's --cpus-per-task.
    words = ["srun", f"--ntasks={layout.ranks}", f"--cpus-per-task={layout.threads}", "--kill-on-bad-exit=1"]
    if site.mpi_plugin:
        words.append(f"--mpi={site.mpi_plugin}")
    if pinning != "default":
        words.append(f"--cpu-bind={pinning}")
    return (*words, *recipe.settings.srun_options)


def _mpiexec_environment(recipe: Recipe, pinning: str, oversubscribed: bool) -> dict[str, str]:
    """Variables, unlike options, are ignored by the MPIs that they are not meant for."""
    threads = recipe.layout.threads
    if pinning == "cores":
        mapping, binding = f"slot:PE={threads}", "core"
        environment = {"OMPI_MCA_rmaps_base_mapping_policy": mapping, "HYDRA_BINDING": f"core:{threads}"}
    else:
        # Open MPI would bind each rank, with all its threads, to one core, and refuse hardware threads.
        mapping, binding = ":oversubscribe", "none"
        environment = {"OMPI_MCA_rmaps_base_oversubscribe": "1"}
    environment |= {
        "OMPI_MCA_hwloc_base_binding_policy": binding,
        "PRTE_MCA_hwloc_default_binding_policy": binding,
        "PRTE_MCA_rmaps_default_mapping_policy": mapping,
    }
    # Open MPI's mpiexec can lose the message of MPI_Abort. With a delay, the rank also prints a line itself.
    environment["OMPI_MCA_opal_abort_delay"] = "1"
    if oversubscribed:
        environment["OMPI_MCA_mpi_yield_when_idle"] = "1"
    if os.geteuid() == 0:
        environment |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return environment
