"""The variables that switch the collector on in a command and in all that it starts."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from popassess.core.errors import InputError

OUTPUT = "POPASSESS_OUTPUT"
_ASAN_OPTION = "verify_asan_link_order=0"  # for a program whose own default options hide the collector's
_OPEN_MPI_LIST = "OMPI_MCA_mca_base_env_list"
_OPEN_MPI_FILES = "OMPI_MCA_mca_base_envar_file_prefix"


def can_preload(library: Path) -> bool:
    """LD_PRELOAD cannot quote, and the loader expands `$`."""
    return not re.search(r"[\s:$]", str(library)) and not os.statvfs(library.parent).f_flag & os.ST_NOEXEC


def preload_variables(library: Path, folder: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """What to add to `environment`. The library comes ahead of whatever the site preloads."""

    def ahead_of(name: str, first: object) -> dict[str, str]:
        return {name: ":".join(filter(None, [str(first), environment.get(name)]))}

    variables = {OUTPUT: str(folder)} | ahead_of("ASAN_OPTIONS", _ASAN_OPTION)
    if can_preload(library):
        return variables | ahead_of("LD_PRELOAD", library)
    if re.search(r"[:;$]", str(library)) or os.statvfs(library.parent).f_flag & os.ST_NOEXEC:
        raise InputError(
            f"The system's loader cannot load {library}.",
            "Choose a folder whose path has no `:`, `;` or `$`, on a file system that allows programs.",
        )
    return variables | ahead_of("LD_PRELOAD", library.name) | ahead_of("LD_LIBRARY_PATH", library.parent)


def forwarding_variables(
    names: Iterable[str], folder: Path, environment: Mapping[str, str]
) -> dict[str, str]:
    """Open MPI's mpiexec passes a variable through ssh only if it is told to. Its list cannot be used
    together with `-x`, which a job script may have, but a file of such options can."""
    if listed := environment.get(_OPEN_MPI_LIST):
        delimiter = environment.get(f"{_OPEN_MPI_LIST}_delimiter", ";")
        return {_OPEN_MPI_LIST: delimiter.join([listed, *names])}
    options = folder / "open-mpi.conf"
    if "," in str(options):
        return {}
    options.write_text("".join(f"-x {name}\n" for name in names))
    return {_OPEN_MPI_FILES: ",".join(filter(None, [environment.get(_OPEN_MPI_FILES), str(options)]))}
