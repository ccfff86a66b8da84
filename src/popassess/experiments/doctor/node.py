"""What a job finds on a compute node, and what that means for a study."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from popassess.experiments.doctor.check import Check, Verdict, failed, note, ok
from popassess.experiments.jobs.exit_causes import MPI_PLUGIN_FIX, MPIEXEC_FIX
from popassess.experiments.profilers.base import Launch, Toolchain, Trial
from popassess.experiments.profilers.options import ProfilerOptions
from popassess.experiments.profilers.registry import PROFILERS

RANKS = 2
_SOURCES = Path(__file__).parent
_SLOW_CLOCKS = ("hpet", "acpi_pm", "jiffies")
_SYSCTL = "Ask an administrator for `sysctl kernel.{}`."
Facts = Mapping[str, str]


def probe_node(toolchain: Toolchain, hello: Path | None) -> Trial:
    probe = toolchain.folder / "counters"
    probe.with_suffix(".c").write_bytes((_SOURCES / "counters.c").read_bytes())
    toolchain.shell([toolchain.mpicc if hello else "cc", "counters.c", "-o", probe.name], toolchain.folder)
    script = (_SOURCES / "node.sh").read_text(encoding="utf-8")
    tools = (command for profiler in PROFILERS.values() for command in profiler.commands)
    command = ("sh", "-c", script, "node.sh", str(probe), str(hello or ""), *tools)
    return toolchain.trial("node", lambda _: Launch(command))


def facts_of(trial: Trial) -> Facts:
    """What the job recorded on its first node. It is empty if no rank started."""
    files = sorted(trial.folder.glob("node-*.txt"))
    lines = files[0].read_text(encoding="utf-8", errors="replace").splitlines() if files else []
    return {name: value for name, _, value in (line.partition("=") for line in lines)}


def check_world(trial: Trial, launcher: str) -> Check:
    sizes = re.findall(r"rank \d+ of (\d+)", trial.log_tail)
    if trial.succeeded and sizes == [str(RANKS)] * RANKS:
        return ok("MPI launch", f"{launcher} starts {RANKS} ranks that find each other.")
    fix = MPI_PLUGIN_FIX if launcher == "srun" else MPIEXEC_FIX
    if trial.succeeded and sizes:
        return failed(
            "MPI launch", f"The MPI world size is {sizes[0]}, not {RANKS}: each rank runs alone.", fix
        )
    return failed("MPI launch", f"{launcher} could not start {RANKS} ranks:\n{trial.log_tail}", fix)


def check_node(facts: Facts, options: ProfilerOptions) -> Iterator[Check]:
    found = [
        name
        for name, profiler in PROFILERS.items()
        if any(facts.get(f"tool:{command}") for command in profiler.commands)
    ]
    if options.profiler in found or not options.profiler_type.wraps_program:
        yield ok("Tools", f"On {facts['host']}: {', '.join(found) or 'no profiler but the built-in one'}.")
    else:
        fix = "Add its module to `modules`, or install it where compute nodes see it."
        yield failed("Tools", f"{options.profiler} is not on PATH on {facts['host']}.", fix)
    yield _check_counters(facts)
    yield from list(_check_kernel(facts, options, found)) or [ok("Kernel", "No setting hinders a profiler.")]


def _check_counters(facts: Facts) -> Check:
    lost = "so reports have no instruction, IPC or frequency scaling"
    match facts.get("counters"):
        case "yes":
            return ok("Counters", "Instructions and cycles can be counted.")
        case "forbidden":
            return note("Counters", f"They are forbidden, {lost}.", _SYSCTL.format("perf_event_paranoid=2"))
        case "absent":
            fix = "Use nodes that are not virtual, or have the hypervisor pass the PMU through."
            return note("Counters", f"This processor offers none, {lost}.", fix)
    return note("Counters", "They were not tried, for want of a C compiler.", "Load a compiler's module.")


def _check_kernel(facts: Facts, options: ProfilerOptions, installed: Sequence[str]) -> Iterator[Check]:
    for name in dict.fromkeys((options.profiler, *installed)):
        for limit in PROFILERS[name].kernel_limits(options.options_of(name)):
            value = facts.get(limit.setting.replace(".", "/"), "")
            if value.isdecimal() and int(value) > limit.highest:
                verdict = Verdict.FAILED if limit.fatal and name == options.profiler else Verdict.NOTE
                finding = f"{limit.setting} is {value}, so {limit.effect}."
                yield Check("Kernel", verdict, finding, _SYSCTL.format(f"{limit.setting}={limit.highest}"))
    if facts.get("governor") not in (None, "", "performance"):
        finding = f"The frequency governor is {facts['governor']}, so runtimes may vary with the load."
        yield note(
            "Kernel", finding, "Add --cpu-freq=Performance to `srun_options`, or ask an administrator."
        )
    if facts.get("clock") in _SLOW_CLOCKS:
        finding = f"The clock source is {facts['clock']}, which makes every measured call much slower."
        yield note("Kernel", finding, "Ask an administrator why the kernel does not use the TSC.")
