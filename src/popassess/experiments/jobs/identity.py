"""What decides a run's result. Runs are kept, and averaged, only while all of it stays the same."""

import json
import os
import re
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path

from popassess.core.errors import InputError
from popassess.experiments.attempt_folder import last_lines
from popassess.experiments.config.site import Site
from popassess.experiments.config.study import Study
from popassess.experiments.jobs.dependencies import code_dependencies, data_dependencies, setup_dependencies
from popassess.experiments.jobs.shell import Shell
from popassess.experiments.jobs.watched import Snapshot, Watched
from popassess.experiments.planning.arguments import path_in
from popassess.experiments.planning.recipe import Recipe, Surroundings
from popassess.experiments.state.journal import Journal, Stage
from popassess.support.digests import SHA256_LENGTH, content_digest, short_digest

_INSPECT = """
path=$(command -v "$1") && [ -f "$path" ] && [ -x "$path" ] || exit 127
printf '%s\\0' "$path" "$(sha256sum <"$path")" \
    "$(grep -c -a -F -e libscorep_measurement -e SCOREP_InitMeasurement "$path")" "$(ldd "$path" 2>/dev/null)"
"""
_SYSTEM_LIBRARIES = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/")  # their updates are not the code's
_HARMLESS_OPTION = re.compile(r"--(mail-\w+|comment|nice|begin|account|qos|reservation|mem[\w-]*|exclude)=")


@dataclass(frozen=True)
class Program:
    path: str
    sha256: str
    instrumented: bool
    libraries: tuple[str, ...]  # digests


@dataclass(frozen=True)
class Identity:
    digest: str
    program: Program
    watched: Watched
    secrets: frozenset[str] = field(default=frozenset(), repr=False)


class Identifier:
    def __init__(self, study: Study, site: Site, journal: Journal, shell: Shell) -> None:
        self._study, self._site, self._journal, self._shell = study, site, journal, shell
        self._programs: dict[tuple[str, Surroundings], Program] = {}
        self._identities: dict[int, tuple[Recipe, Identity]] = {}
        self._libraries: dict[Program, list[Path]] = {}
        self._snapshots: dict[Path, Snapshot] = {}
        self._earlier = journal.manifest().arguments
        self._attempts = [job.last for job in journal.jobs().values() if job.kind in ("runs", "checks")]
        self.arguments = dict(self._earlier)

    def identify(self, recipe: Recipe) -> Identity:
        """Raises InputError if the program or an input is missing."""
        if id(recipe) not in self._identities:  # repeats share their recipe
            self._identities[id(recipe)] = recipe, self._identify(recipe)
        return self._identities[id(recipe)][1]

    def check_inputs(self, recipe: Recipe) -> dict[str, str]:
        """Their digests. Raises InputError if one is missing."""
        stdin = [Path(recipe.stdin)] if recipe.stdin.startswith("/") else []
        return {str(path): self._input(path) for path in (*recipe.inputs, *stdin)}

    def _identify(self, recipe: Recipe) -> Identity:
        inputs = self.check_inputs(recipe)
        program = self._program(recipe)  # after the inputs, which `setup` may need
        paths = map(path_in, (*recipe.surroundings.container, *recipe.command[1:]))
        arguments = {path: self._argument(path) for path in paths if path.startswith("/")}
        description = json.dumps(
            [
                self._conditions(recipe),
                recipe.command,
                (program.sha256, program.libraries, list(inputs.items()), list(arguments.values())),
            ],
            sort_keys=True,
        )
        # The contents are in the digest, so the folders may move.
        for folder in sorted((self._journal.folder.path, self._study.folder), key=lambda f: -len(f.parts)):
            description = re.sub(re.escape(json.dumps(str(folder))[1:-1]) + r"(?![\w.-])", ".", description)
        writable, others = self._dependencies(recipe, program)
        unlisted = [*writable.values(), *(self._snapshot(path).digest for path in others)]
        digest = self._with_dependencies(short_digest(description), short_digest(unlisted))
        watched = self._watched(recipe, program, inputs, arguments | writable, others)
        return Identity(digest, program, watched, self._shell.secrets(recipe.surroundings))

    def _dependencies(self, recipe: Recipe, program: Program) -> tuple[dict[str, str], list[Path]]:
        """The digests of those that a job may write, as when a script builds a program; and the rest."""
        ours = (self._journal.folder.path, self._study.path or self._journal.folder.path)
        data = [path for path in data_dependencies(recipe) if not any(_holds(path, each) for each in ours)]
        code = code_dependencies(recipe, Path(program.path))
        on_nodes = [path for path in code if path.suffix != ".py" and _holds(self._study.folder, path)]
        on_nodes = [path for path in on_nodes if not self._shell.is_made_by_setup(str(path))]
        on_nodes += [path for path in setup_dependencies(recipe) if path != self._study.path]
        others = [path for path in (*data, *code) if path not in on_nodes]
        return {str(path): self._argument(str(path)) for path in on_nodes}, others

    def _with_dependencies(self, digest: str, dependencies: str) -> str:
        """They enter a run's name only once they have changed, since older study folders do not know them."""
        first = self.arguments.setdefault(f"dependencies of {digest}", dependencies)
        return digest if dependencies == first else short_digest(digest, dependencies)

    def _watched(
        self,
        recipe: Recipe,
        program: Program,
        inputs: dict[str, str],
        arguments: dict[str, str],
        others: list[Path],
    ) -> Watched:
        is_elsewhere = recipe.surroundings.container or self._shell.is_made_by_setup(program.path)
        copied = {path: _file_digest(path) for path in recipe.named_files.paths}
        fixed = ({} if is_elsewhere else {program.path: program.sha256}) | inputs | copied
        hashed = {path: digest for path, digest in fixed.items() if len(digest) == SHA256_LENGTH}
        in_place = {path: digest for path, digest in arguments.items() if digest and path not in copied}
        unhashed = [Path(path) for path, digest in fixed.items() if digest and path not in hashed]
        on_this_host = tuple(map(self._snapshot, (*unhashed, *self._libraries[program], *others)))
        return Watched(hashed, in_place, on_this_host)

    def _snapshot(self, path: Path) -> Snapshot:
        if path not in self._snapshots:
            self._snapshots[path] = Snapshot.of(path)
        return self._snapshots[path]

    def _conditions(self, recipe: Recipe) -> list[object]:
        site, settings = self._site, recipe.settings
        profiler = self._study.model_dump(
            mode="json",
            include={str(self._study.profiler)},
            exclude_defaults=True,
        )
        options = self._study.options_of(self._study.profiler)
        files = [self._snapshot(value).digest for _, value in options if isinstance(value, Path)]
        return [
            recipe.layout.to_dict(),
            {key: held for key, held in asdict(recipe.surroundings).items() if key != "setup_inputs"},
            recipe.stdin,
            (self._study.profiler, profiler, *files) if recipe.profiled else None,
            # Not the default name, which differs between a cluster's login nodes.
            site.machine if "machine" in site.model_fields_set or site.scheduler == "local" else "",
            (site.scheduler, site.launcher, site.mpi_plugin, site.mpiexec_words),
            (settings.partition, settings.constraint, settings.exclusive, settings.pinning),
            (settings.srun_options, settings.mpiexec_options),
            [option for option in settings.sbatch_options if not _HARMLESS_OPTION.match(option)],
        ]

    def _program(self, recipe: Recipe) -> Program:
        key = name, surroundings = recipe.command[0], recipe.surroundings
        if key not in self._programs:
            done = self._shell.run(surroundings, ["sh", "-c", _INSPECT, "sh", name])
            if done.returncode:
                raise self._not_found(name, last_lines(done.stderr))
            path, sha256, marks, linked = done.stdout.split("\0")[-5:-1]
            libraries = re.findall(r"=> (/.*) \(0x", linked)
            own = [Path(file) for file in libraries if not file.startswith(_SYSTEM_LIBRARIES)]
            digests = tuple(sorted(self._snapshot(file).digest for file in own))
            self._programs[key] = Program(path, sha256[:SHA256_LENGTH], marks != "0", digests)
            self._libraries[self._programs[key]] = own
            self.check_launcher(surroundings)
        return self._programs[key]

    def check_launcher(self, surroundings: Surroundings) -> None:
        mpiexec = self._site.mpiexec_words[0]
        path = self._shell.environment(surroundings).get("PATH")
        if self._site.scheduler == "local" and not shutil.which(mpiexec, path=path):
            raise InputError(
                f"`{mpiexec}` was not found, and a study on this computer starts its ranks with it.",
                "Install or load an MPI, or set `mpiexec` in the site file.",
            )

    def _not_found(self, name: str, complaint: str) -> InputError:
        cause = f"{self._study.name}: the command `{name}` was not found. {complaint}".rstrip()
        if "/" in name and os.path.isfile(name):  # noqa: PTH113
            return InputError(f"{self._study.name}: `{name}` is not executable.", "Run `chmod +x` on it.")
        return InputError(
            cause,
            "Load it with `modules`, or give its path: ./NAME is beside the study file, or in its build.",
        )

    def _input(self, path: Path) -> str:
        if self._journal.folder.path.is_relative_to(path.resolve()):
            raise InputError(
                f"{self._study.name}: the input {path} holds the study folder, so it cannot be copied there.",
                "List the files that the program needs, or choose another --out.",
            )
        if digest := self._snapshot(path).digest:
            return digest
        raise InputError(
            f"{self._study.name}: the input {path} does not exist or cannot be read.",
            "Correct `inputs` or `stdin`. Relative paths start at the study file.",
        )

    def _argument(self, path: str) -> str:
        """A file that the runs themselves make or write is an output, whose changes do not count."""
        now = _file_digest(path)
        before = self._earlier.get(path, now)
        if now != before and self._is_output(before):
            now = before
        self.arguments[path] = now
        return now

    def _is_output(self, digest: str) -> bool:
        if not digest:
            return any(attempt.stage is not Stage.FAILED for attempt in self._attempts)
        facts = [self._journal.folder_of(attempt).facts() for attempt in self._attempts]
        wrote = [found[f"wrote:{digest}"] == "yes" for found in facts if f"wrote:{digest}" in found]
        return bool(wrote) and all(wrote)


def _file_digest(path: str) -> str:
    return content_digest(Path(path)) if os.path.isfile(path) else ""  # noqa: PTH113


def _holds(folder: Path, path: Path) -> bool:
    return path.is_relative_to(folder.resolve())
