"""`profiler: extrae`: one of Extrae's libraries is preloaded, and the job merges a Paraver trace."""

import re
import shutil
from pathlib import Path
from typing import Annotated, Literal, Self
from xml.etree import ElementTree

from pydantic import Field, model_validator

from popassess.core.errors import InputError, PopassessError
from popassess.experiments.fields import AnyCase, ExistingPath, Names, Section
from popassess.experiments.profilers.base import Launch, Profiler, RunSpec, Toolchain
from popassess.experiments.profilers.commands import (
    Program,
    in_new_folder,
    linked_libraries,
    locate,
    mpi_among,
    preloading,
    with_variables,
)
from popassess.support.files import write_whole

_INTERMEDIATE, _TRACE = "extrae/intermediate", "extrae/trace.prv"
_CONFIG = "EXTRAE_CONFIG_FILE"
_OPENMP_RUNTIME = re.compile(r"lib(gomp|i?omp5?|nvomp|craymp)[.-]")
_USUAL_COUNTERS = ("PAPI_TOT_INS", "PAPI_TOT_CYC")
_WITHOUT_CONFIG = {
    "EXTRAE_ON": "1",
    "EXTRAE_PROGRAM_NAME": "TRACE",
    "EXTRAE_MPI_CALLER": "1-3",
    "EXTRAE_OMP_LOCKS": "yes",  # Extrae 4.2 takes every value but the documented 1 for yes
}
_MERGE = Path(__file__).with_name("extrae_merge.sh")


class ExtraeOptions(Section):
    config: ExistingPath | None = None
    counters: Annotated[Literal["auto", "none"], AnyCase] | Names = "auto"
    library: str | None = Field(None, pattern=r"^[\w.]+$")

    @model_validator(mode="after")
    def _counters_in_one_place(self) -> Self:
        if self.config and self.counters != "auto":
            raise ValueError("with `config`, Extrae takes its counters from that file: remove `counters`")
        return self


class Extrae(Profiler):
    options: ExtraeOptions
    options_type = ExtraeOptions
    commands = ("mpi2prv",)

    def __init__(self, toolchain: Toolchain, options: ExtraeOptions | None = None) -> None:
        super().__init__(toolchain, options)
        self._home: Path | None = None
        self._libraries: dict[tuple[str, bool], Path] = {}
        self._config = toolchain.folder / "extrae.xml"

    @classmethod
    def without_running_program(cls, options: ExtraeOptions) -> ExtraeOptions:
        return options.model_copy(update={"library": None})  # it need not fit the doctor's program

    def check(self, *, has_program: bool) -> None:
        self._home = self._find_home()
        if self.options.config:
            config_for_study(self.options.config)
        elif given := self._variable(_CONFIG):
            raise InputError(
                f"{_CONFIG} names {given}, which may send the trace out of the run's folder.",
                "Give that file as `config` under `extrae:`, or make the variable empty in `environment`.",
            )
        if has_program:
            self._library(self.toolchain.command[0], has_threads=False)

    def prepare(self) -> None:
        self.check(has_program=True)
        write_whole(self.toolchain.folder / _MERGE.name, _MERGE.read_bytes())
        if self.options.config:
            write_whole(self._config, config_for_study(self.options.config))

    def launch(self, run: RunSpec) -> Launch:
        home, folder = self._home or Path("EXTRAE_HOME"), str(run.folder / _INTERMEDIATE)
        library = self._library(run.command[0], has_threads=run.threads > 1)
        variables = {"EXTRAE_HOME": str(home), "EXTRAE_DIR": folder, "EXTRAE_FINAL_DIR": folder}
        variables |= {_CONFIG: str(self._config)} if self.options.config else self._settings()
        if "mpi" in library.name:
            # Tracing then begins in MPI_Init. Or MPI's own start-up would count as computation, and each
            # process of a script would be traced.
            variables["EXTRAE_SKIP_AUTO_LIBRARY_INITIALIZE"] = "1"
        command = ("env", "-u", _CONFIG, *with_variables(variables, preloading(library, run.command)))
        merge = ("sh", str(self.toolchain.folder / _MERGE.name), str(home / "bin/mpi2prv"), folder)
        return Launch(in_new_folder(folder, command), afterwards=(merge,))

    def result(self, run: RunSpec) -> Path:
        from popassess.profiles.paraver.run import read_run

        trace, intermediate = run.folder / _TRACE, run.folder / _INTERMEDIATE
        if not trace.is_file():
            raise _no_trace(intermediate)
        profile = read_run(trace)
        if profile.ranks != run.ranks:
            raise PopassessError(
                f"In {trace}, the MPI world size was {profile.ranks}, not {run.ranks}.",
                "Use the launcher of the program's MPI; `popassess doctor` checks that.",
            )
        if any(notice.code == "partial" for notice in profile.notices):
            raise PopassessError(
                f"{trace} stops before the program's end.",
                "Read Extrae's messages in the run's log. Check the disk quota, and lift any size limit.",
            )
        self._require_counters(trace)
        shutil.rmtree(intermediate, ignore_errors=True)
        return trace

    def _variable(self, name: str) -> str:
        return self.toolchain.shell(["sh", "-c", f'printf %s "${name}"']).stdout

    def _find_home(self) -> Path:
        home = self._variable("EXTRAE_HOME")
        if home and locate(self.toolchain, f"{home}/bin/mpi2prv"):
            return Path(home)
        if merger := locate(self.toolchain, "mpi2prv"):
            return Path(self.toolchain.shell(["readlink", "-f", merger]).stdout.rstrip("\n")).parent.parent
        raise InputError(
            "The command mpi2prv was not found on PATH or in $EXTRAE_HOME/bin, so Extrae is missing.",
            "Add its module to `modules`, or set EXTRAE_HOME; `profiler: builtin` needs no tool.",
        )

    def _settings(self) -> dict[str, str]:
        """What every build reads when it has no XML file. One without PAPI ignores the counters."""
        wanted = self.options.counters
        names = _USUAL_COUNTERS if wanted == "auto" else () if wanted == "none" else wanted
        if not names:
            return _WITHOUT_CONFIG
        switches = {f"EXTRAE_{calls}_COUNTERS_ON": "1" for calls in ("MPI", "OMP")}
        return _WITHOUT_CONFIG | switches | {"EXTRAE_COUNTERS": ",".join(names)}

    def _require_counters(self, trace: Path) -> None:
        """Extrae goes on without a counter that it cannot read."""
        if isinstance(self.options.counters, str):
            return
        labels = trace.with_suffix(".pcf").read_text(encoding="utf-8", errors="replace")
        if missing := [name for name in self.options.counters if name not in labels]:
            raise PopassessError(
                f"{trace} lacks the counters {', '.join(missing)}.",
                "Use an Extrae that was built with PAPI and names from `papi_avail`, or `counters: auto`.",
            )

    def _library(self, command: str, *, has_threads: bool) -> Path:
        if not self._home:  # only the plan is being shown
            return Path("EXTRAE_HOME/lib/libmpitrace.so")
        key = Path(command).name, has_threads  # every run may have its own copy of the program
        if key not in self._libraries:
            self._libraries[key] = self._choose(self._home, Program(self.toolchain, command), has_threads)
        return self._libraries[key]

    def _choose(self, home: Path, program: Program, has_threads: bool) -> Path:
        if program.is_static or program.has_scorep:
            raise InputError(
                f"{program.path} is linked statically or to Score-P, so Extrae cannot be preloaded into it.",
                "Use a plain build that is linked to shared libraries.",
            )
        if given := self.options.library:
            names = [given.removeprefix("lib").removesuffix(".so")]
        else:
            imports = self.toolchain.shell(["nm", "-D", "--undefined-only", program.path]).stdout
            names = library_names(list(program.libraries), imports, has_threads=has_threads)
        paths = (home / folder / f"lib{name}.so" for name in names for folder in ("lib", "lib64"))
        library = next(
            (p for p in paths if self.toolchain.shell(["test", "-f", str(p)]).returncode == 0), None
        )
        if not library:
            raise InputError(
                f"The Extrae in {home} has no lib{names[-1]}.so, which {program.path} needs.",
                "Load an Extrae that has it, or name another as `library` under `extrae:`.",
            )
        ours, theirs = mpi_among(linked_libraries(self.toolchain, str(library))), mpi_among(program.libraries)
        if ours and theirs and ours != theirs:
            raise InputError(
                f"{library} was built for {ours}, but {program.path} uses {theirs}.",
                "Load the Extrae that was built for the program's MPI.",
            )
        return library


def library_names(sonames: list[str], imports: str, *, has_threads: bool) -> list[str]:
    """Extrae's libraries that fit a program, the best first. `imports` is its undefined symbols, from nm.

    A script or an interpreter shows neither MPI nor OpenMP, and is taken to start an MPI program.
    """
    has_mpi, has_openmp = bool(mpi_among(sonames)), any(map(_OPENMP_RUNTIME.match, sonames))
    if has_openmp and not has_mpi:
        return ["omptrace"]
    stem = "ompitrace" if has_openmp or (has_threads and not has_mpi) else "mpitrace"
    starts_in_fortran = re.search(r" mpi_init(_thread)?_*\b", imports) or (
        " MPI_Init" not in imports and any(name.startswith(("libgfortran", "libifcore")) for name in sonames)
    )
    # Few builds have the library for both languages, which also sees the calls of ScaLAPACK and the like.
    return [f"{stem}cf", f"{stem}f" if starts_in_fortran else stem]


def config_for_study(path: Path) -> bytes:
    """The user's extrae.xml, changed so that the files end in the run's folder and merging is not timed."""
    try:
        trace = ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError) as error:
        raise InputError(f"{path} cannot be read as XML: {error}.", "Correct `config` or the file.") from None
    if trace.tag.lower() != "trace" or trace.get("enabled", "no").lower() == "no":
        raise InputError(f"{path} does not switch Extrae on.", 'Its root must be <trace enabled="yes">.')
    settings = {
        "trace-prefix": "TRACE",
        "temporal-directory": "$EXTRAE_DIR$",
        "final-directory": "$EXTRAE_DIR$",
    }
    for section in [each for each in trace if each.tag.lower() in ("storage", "merge")]:
        trace.remove(section)
    storage = ElementTree.SubElement(trace, "storage", enabled="yes")
    for tag, text in settings.items():
        ElementTree.SubElement(storage, tag, enabled="yes").text = text
    content: bytes = ElementTree.tostring(trace, encoding="utf-8", xml_declaration=True)
    return content


def _no_trace(intermediate: Path) -> PopassessError:
    if any(intermediate.glob("set-*/*.ttmp")):
        return PopassessError(
            f"Extrae's files in {intermediate} are unfinished: a rank did not reach MPI_Finalize or its end.",
            "Read the run's log, and check the disk quota.",
        )
    if any(intermediate.glob("set-*/*.mpit")):
        return PopassessError(
            f"mpi2prv did not merge the files in {intermediate}.",
            "Read its messages in the run's log. The time limit and the disk quota must cover the merge.",
        )
    return PopassessError(
        f"Extrae left no trace in {intermediate}.",
        "Name the `library` under `extrae:`, such as mpitracef for a script that starts Fortran, or "
        "seqtrace without MPI. `config` needs an Extrae built with libxml2, and Extrae 4.2 misses `mpi_f08`.",
    )
