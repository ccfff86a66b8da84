"""What a study has produced, worked out from its journal."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from popassess.core.context import RunContext, Shape
from popassess.core.correctness import Checked
from popassess.core.record import Notice
from popassess.core.study_folder import StudyFolder
from popassess.experiments.checking import failed_checks, load_checks
from popassess.experiments.jobs.failures import describe
from popassess.experiments.planning.plan import oversubscribed
from popassess.experiments.state.journal import Attempt, JobRecord, Journal, Manifest, RunEntry, Stage
from popassess.experiments.state.masking import masked_failure

Done = Sequence[tuple[RunEntry, Attempt]]


@dataclass(frozen=True)
class FinishedRun:
    path: Path
    context: RunContext
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Outcome:
    runs: tuple[FinishedRun, ...]
    failures: tuple[Notice, ...]
    notices: tuple[Notice, ...]
    provenance: dict[str, str]
    checked: Checked


def load_outcome(folder: StudyFolder) -> Outcome:
    """Needs no lock. A run that has not ended counts as a failure."""
    journal = Journal.existing(folder)
    manifest, records = journal.manifest(), journal.jobs()
    done = [
        (entry, records[entry.key].last)
        for entry in manifest.runs
        if entry.key in records and records[entry.key].last.stage is Stage.DONE
    ]
    baselines = defaultdict(list)
    for entry, attempt in done:
        if not entry.profiled and attempt.wall_s is not None:
            baselines[entry.variant, entry.layout, attempt.cpu_model].append(attempt.wall_s)
    usual_cpus = _usual_cpus(done)
    runs = tuple(
        FinishedRun(
            journal.folder_of(attempt).path / attempt.result,
            _context(entry, attempt, baselines[entry.variant, entry.layout, attempt.cpu_model]),
            tuple(_other_cpu(entry, attempt, usual_cpus)),
        )
        for entry, attempt in done
        if entry.profiled
    )
    failures = (*_failures(journal, manifest.runs, records, done), *failed_checks(journal, manifest.checks))
    planned = any(notice.code == "oversubscribed" for notice in manifest.notices)
    notices = (
        *manifest.notices,
        *(() if planned else _crowding(done)),
        *_notices(manifest.runs, records, done),
    )
    provenance = manifest.provenance | _provenance(manifest, records, done)
    return Outcome(runs, failures, notices, provenance, load_checks(journal, manifest.checks))


def _context(entry: RunEntry, attempt: Attempt, baselines: Sequence[float]) -> RunContext:
    return RunContext(
        shape=Shape(ranks=entry.layout.ranks, threads=entry.layout.threads),
        nodes=entry.layout.nodes,
        gpus=entry.layout.gpus or None,
        work=entry.work,
        variant=entry.variant,
        job_id=attempt.job_id,
        hosts=attempt.hosts,
        wall_s=attempt.wall_s,
        baseline_wall_s=tuple(baselines),
        core_hours=attempt.core_hours,
        energy_j=attempt.energy_j,
    )


def _usual_cpus(done: Done) -> dict[str, str]:
    """By variant, the CPU model that most of its profiled runs had."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for entry, attempt in done:
        if entry.profiled and attempt.cpu_model:
            counts[entry.variant][attempt.cpu_model] += 1
    return {variant: models.most_common(1)[0][0] for variant, models in counts.items()}


def _other_cpu(entry: RunEntry, attempt: Attempt, usual_cpus: Mapping[str, str]) -> Iterator[Notice]:
    """This puts the run's point in doubt, so that no code is blamed for what a slower CPU cost."""
    if attempt.cpu_model and attempt.cpu_model != (usual := usual_cpus[entry.variant]):
        message = f"{entry.title} ran on {attempt.cpu_model}, not {usual}, so its point is in doubt."
        yield Notice(code="mixed_cpus", message=message)


def _failures(
    journal: Journal, entries: Sequence[RunEntry], records: Mapping[str, JobRecord], done: Done
) -> Iterator[Notice]:
    worked = {(entry.variant, entry.layout, entry.profiled) for entry, _ in done}
    told: dict[tuple[object, ...], str] = {}
    for entry in entries:
        attempt = records[entry.key].last if entry.key in records else None
        if attempt is None or attempt.is_open:
            yield Notice(code="unfinished", message=f"{entry.title} has not ended. Resume the study.")
        elif attempt.failure:
            folder, point = journal.folder_of(attempt), (entry.variant, entry.layout)
            failure = masked_failure(attempt.failure, folder)
            lines = failure.cause.splitlines()  # the cause, a verdict on the ranks, and where each stood
            cause = failure.cause.partition("\n")[0].replace(str(folder.path), "")
            first = told.setdefault((*point, cause), entry.title)
            fix = failure.fix
            if first != entry.title:
                brief = {"cause": "\n".join(lines[:2]), "log_tail": ""}
                failure, fix = failure.model_copy(update=brief), f"See {first}."
            elif failure.code == "exit_status" and (*point, False) in worked and (*point, True) not in worked:
                fix += " The same point ran well without the profiler, so suspect the profiler."
            yield Notice(
                code=failure.code, message=f"{describe(entry.title, failure, folder)}\n{fix}".strip()
            )


def _crowding(done: Done) -> Iterator[Notice]:
    """The nodes had fewer CPUs than the site file says."""
    crowded = {
        entry.layout.label: attempt.cpus
        for entry, attempt in done
        if attempt.cpus and entry.layout.cores_per_node > attempt.cpus
    }
    if crowded:
        yield oversubscribed(list(crowded), min(crowded.values()))


def _notices(entries: Sequence[RunEntry], records: Mapping[str, JobRecord], done: Done) -> Iterator[Notice]:
    measured = {(entry.variant, entry.layout) for entry, _ in done if entry.profiled}
    missing = [
        f"{e.variant} {e.layout.label}".lstrip() for e in entries if (e.variant, e.layout) not in measured
    ]
    if missing:
        message = f"No profiled run succeeded at {_distinct(missing)}, so the results leave that out."
        yield Notice(code="missing_points", message=message)
    if len({attempt.cpu_model for _, attempt in done} - {""}) > 1:
        models = _distinct(attempt.cpu_model for _, attempt in done)
        message = f"The runs used different CPUs ({models}), which distorts scaling. Set a `constraint`."
        yield Notice(code="mixed_cpus", message=message)
    listed = {entry.key for entry in entries}
    unused = [r for r in records.values() if r.kind == "runs" and r.key not in listed and r.last.result]
    if unused:
        message = (
            f"{len(unused)} profiled runs in the study folder are not used: they were made with another "
            "program, input or setting, or at points that the study no longer lists."
        )
        yield Notice(code="superseded", message=message)


def _provenance(manifest: Manifest, records: Mapping[str, JobRecord], done: Done) -> dict[str, str]:
    listed = {entry.key for entry in manifest.runs} | {entry.key for entry in manifest.checks}
    paid = [a for r in records.values() if r.key in listed or r.kind == "trials" for a in r.attempts]
    attempts = [attempt for _, attempt in done]
    found = {
        "modules": _distinct((attempt.modules for attempt in attempts), "; "),
        "cpu_model": _distinct(attempt.cpu_model for attempt in attempts),
        "hosts": _distinct(sorted(host for attempt in attempts for host in attempt.hosts)),
        "job_ids": _distinct(attempt.job_id for attempt in attempts),
        "core_hours": f"{sum(attempt.core_hours or 0 for attempt in paid):.6g}",
    }
    return {key: text for key, text in found.items() if text}


def _distinct(texts: Iterable[str], separator: str = ", ") -> str:
    return separator.join(dict.fromkeys(filter(None, texts)))
