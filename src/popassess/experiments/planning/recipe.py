"""How one variant is built, and how it runs at one point, with every placeholder and path filled in."""

import itertools
import math
import os
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from popassess.core.correctness import CheckName
from popassess.core.errors import InputError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.attempt_folder import end_of, last_lines
from popassess.experiments.checkers import CHECKERS
from popassess.experiments.checkers.base import PLAIN_BUILD_LINES
from popassess.experiments.config.job_settings import JobSettings, combined
from popassess.experiments.config.placeholders import fill, fill_shell
from popassess.experiments.config.points import Layout, StudyPoint
from popassess.experiments.config.site import Site
from popassess.experiments.config.study import MAX_VARIANTS, Study, Variant
from popassess.experiments.planning.arguments import NamedFiles, named_files, with_full_paths
from popassess.experiments.profilers import instrumentation
from popassess.experiments.profilers.base import Instrumentation
from popassess.support.digests import short_digest
from popassess.support.masking import find_secrets, mask_secrets


@dataclass(frozen=True)
class Surroundings:
    """What is set up before a command runs, in this order. Its `repr` goes into the digest of a build."""

    site_setup: str = ""
    modules: tuple[str, ...] = ()
    study_setup: str = ""
    environment: tuple[tuple[str, str], ...] = ()
    container: tuple[str, ...] = ()
    # What `setup` finds in its folder. It is left out of the digests.
    setup_inputs: tuple[Path, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class BuildStep:
    exports: str
    lookup: str  # lines that correct the exports to the compilers that are installed
    command: str
    source: Path
    folder: Path
    surroundings: Surroundings
    secrets: frozenset[str] = field(default=frozenset(), repr=False)

    @property
    def log(self) -> Path:
        return self.folder.with_suffix(".log")

    def log_tail(self, known: Iterable[str] = ()) -> str:
        """The last lines of the log, without the study's secrets and the `known` ones."""
        return last_lines(mask_secrets(end_of(self.log), {*known, *self.secrets}))


@dataclass(frozen=True)
class Recipe:
    variant: str
    profiled: bool
    layout: Layout
    work: float | None
    time_limit_s: int
    command: tuple[str, ...]
    settings: JobSettings
    surroundings: Surroundings
    mpicc: str = "mpicc"
    inputs: tuple[Path, ...] = ()
    stdin: str = ""
    build: BuildStep | None = None
    named_files: NamedFiles = field(default_factory=NamedFiles)
    secrets: frozenset[str] = field(default=frozenset(), repr=False)  # those in the study and site files


def slug(name: str) -> str:
    """A harmless file name that differs for different names."""
    plain = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:40]
    return plain if plain == name else f"{plain}-{short_digest(name)[:6]}".strip("-")


def compiler_exports(compilers: Mapping[str, str]) -> str:
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in compilers.items())


def variants(study: Study) -> dict[str, Variant]:
    """The named variants, each with every combination of the sweep. Without either, one with no name."""
    named = study.variants or {"": Variant()}
    count = len(named) * math.prod(len(values) for values in study.sweep.values())
    if count > MAX_VARIANTS:
        many = f"{count:,}" if count < 10**12 else "over a trillion"
        raise InputError(
            f"{study.name}: {many} variants pass the limit of {MAX_VARIANTS}.", "Sweep fewer values."
        )
    found = {}
    for (name, variant), values in itertools.product(named.items(), itertools.product(*study.sweep.values())):
        swept = dict(zip(study.sweep, values, strict=True))
        label = " ".join(filter(None, [name, *(f"{key}={value}" for key, value in swept.items())]))
        found[label] = variant.model_copy(update={"variables": variant.variables | swept})
    return found


class VariantPlanner:
    """The recipes of one variant."""

    def __init__(self, study: Study, site: Site, folder: StudyFolder, name: str, variant: Variant) -> None:
        self._study, self._site, self._folder = study, site, folder
        self._name, self._variant = name, variant
        self._settings = combined(site, study)
        own = study.model_dump(mode="json", exclude={"points", "variants", "sweep"}, exclude_defaults=True)
        self._secrets = frozenset(find_secrets([own, variant.model_dump(mode="json"), site.to_dict()]))

    def recipe(
        self, point: StudyPoint, layout: Layout, profiled: bool, check: CheckName | None = None
    ) -> Recipe:
        """A `check` has a build of its own. Without a build step, it runs the baseline's program."""
        study = self._study
        build_folder = self._build_folder(profiled, check)
        values = self._values(build_folder, point, layout)
        is_baseline = not (profiled or (check and build_folder))
        words = (study.baseline_command if is_baseline else None) or self._variant.command or study.command
        inputs = tuple(self._path(fill(name, values)) for name in study.inputs)
        staged = {path.name for path in inputs}
        program, *arguments = (fill(word, values) for word in words)
        if "/" in program:
            program = str(self._path(program, build_folder))
        stdin = fill(study.stdin, values)
        return Recipe(
            variant=self._name,
            profiled=profiled,
            layout=layout,
            work=point.work,
            time_limit_s=point.time_limit or study.time_limit,
            command=(program, *with_full_paths(arguments, study.folder, staged)),
            settings=self._settings.model_copy(
                update={"partition": point.partition or self._settings.partition}
            ),
            surroundings=self._surroundings(values, self._environment, inputs),
            mpicc=self._mpicc,
            inputs=inputs,
            stdin=stdin if not stdin or stdin in staged else str(self._path(stdin)),
            build=self._build_step(build_folder, self._instrumentation(profiled, check), point, inputs),
            named_files=named_files((program, *arguments), study.folder, staged),
            secrets=self._secrets | find_secrets([point.variables, arguments]),
        )

    @property
    def _environment(self) -> dict[str, str]:
        return self._settings.environment | self._variant.environment

    @property
    def _mpicc(self) -> str:
        own = self._variant.mpicc
        return str(self._path(own)) if "/" in own else own or self._site.mpicc

    def _build_folder(self, profiled: bool, check: CheckName | None) -> Path | None:
        if not (self._variant.build or self._study.build):
            return None
        if check:
            return self._folder.check_build(slug(self._name), check)
        instrumented = profiled and bool(instrumentation(self._study).variables)
        return self._folder.build(slug(self._name), instrumented=instrumented)

    def _instrumentation(self, profiled: bool, check: CheckName | None) -> Instrumentation:
        profiler = instrumentation(self._study, baseline=not profiled)
        if not check:
            is_bare = self._study.checks and not profiler.variables
            return Instrumentation(lookup=PLAIN_BUILD_LINES) if is_bare else profiler
        # A build that is written for a profiler's wrappers expects MPI's compilers in these variables.
        unset = "".join(f"unset {name}\n" for name in profiler.variables if name != "MPICC")
        return Instrumentation(lookup=unset + CHECKERS[check].build_lines)

    def _build_step(
        self, folder: Path | None, profiler: Instrumentation, point: StudyPoint, inputs: tuple[Path, ...]
    ) -> BuildStep | None:
        build = self._variant.build or self._study.build
        if build is None or folder is None:
            return None
        values = self._values(folder)
        # One build serves all points, so it does not see variables that change with the point.
        of_points = {f"{{{name}}}" for name in (*point.variables, *_layout_values(Layout()), "work")}
        environment = {
            name: text for name, text in self._environment.items() if not any(p in text for p in of_points)
        }
        surroundings = self._surroundings(values, environment, inputs)
        wrappers = dict(profiler.variables)
        if clash := sorted(wrappers.keys() & environment.keys()):
            raise InputError(
                f"{self._study.name}: `environment` sets {clash[0]}, "
                f"which a build for `profiler: {self._study.profiler}` replaces.",
                "Remove it. To change the compiler, load a version of the profiler that was built for it, "
                "with `modules`.",
            )
        compilers = ({} if "MPICC" in environment else {"MPICC": self._mpicc}) | wrappers
        exports = compiler_exports(compilers)
        command = fill_shell(build.command, values)
        secrets = self._secrets | find_secrets(command)
        return BuildStep(exports, profiler.lookup, command, build.source, folder, surroundings, secrets)

    def _values(
        self, build_folder: Path | None, point: StudyPoint | None = None, layout: Layout | None = None
    ) -> dict[str, str]:
        ours = {"study": str(self._study.folder), "variant": self._name}
        if build_folder:
            ours["build"] = str(build_folder)
        if point and layout:
            ours |= _layout_values(layout) | ({"work": f"{point.work:.15g}"} if point.work else {})
        theirs = self._study.variables | self._variant.variables | (point.variables if point else {})
        if clash := sorted(ours.keys() & theirs.keys()):
            raise InputError(
                f"{self._study.name}: the variable `{clash[0]}` hides a built-in placeholder.", "Rename it."
            )
        return ours | theirs

    def _surroundings(
        self, values: Mapping[str, str], environment: Mapping[str, str], inputs: tuple[Path, ...]
    ) -> Surroundings:
        container = self._settings.container if self._variant.container is None else self._variant.container
        return Surroundings(
            site_setup=self._site.setup,
            modules=tuple(fill(name, values) for name in self._settings.modules + self._variant.modules),
            study_setup=fill_shell(self._study.setup, values),
            environment=tuple((name, fill(text, values)) for name, text in environment.items()),
            container=with_full_paths([fill(word, values) for word in container], self._study.folder),
            setup_inputs=inputs if self._site.setup or self._study.setup else (),
        )

    def _path(self, text: str, base: Path | None = None) -> Path:
        return (base or self._study.folder) / os.path.expanduser(text)  # noqa: PTH111


def _layout_values(layout: Layout) -> dict[str, str]:
    names = ("ranks", "threads", "cores", "nodes", "ranks_per_node", "gpus", "gpus_per_node")
    return {name: str(getattr(layout, name)) for name in names}
