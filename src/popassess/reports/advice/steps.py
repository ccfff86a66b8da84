"""What someone who only runs the code can change. `advice/steps.html` words each kind of step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from popassess.core.assessment import Assessment
from popassess.core.diagnosis import OF_THE_JOB, Finding
from popassess.core.file_io import FileUse, Operation
from popassess.core.point import Point
from popassess.reports.advice.codes import Code, Switch
from popassess.reports.advice.job import Job
from popassess.reports.facts import Facts

_OF_THREADS = ("serial_region", "thread_imbalance", "openmp_overhead", "locks")
_OF_MESSAGES = ("latency", "bandwidth", "transfer")
_OF_FILES = ("io", "io_metadata")
_WORTH_A_TRIAL = 0.1  # of the runtime
_HALF_EMPTY = 0.5
_MUCH_MEMORY = 2**30
_TINY_READ_BYTES = 128
_CACHED_READ_S = 10e-6  # no disk or file server answers this fast


@dataclass(frozen=True)
class Step:
    kind: str
    point: Point
    finding: Finding | None = None  # the loss that it treats
    code: Code | None = None
    switch: Switch | None = None
    file: FileUse | None = None


def find_steps(
    assessment: Assessment, facts: Facts, findings: Sequence[Finding], codes: Sequence[Code], job: Job | None
) -> list[Step]:
    """Faults of the job, then what was measured to be faster, then what is worth a trial."""
    sizes = facts.sizes
    faults = [
        Step(finding.symptom, sizes.of(finding), finding)
        for finding in findings
        if finding.symptom in OF_THE_JOB
    ]
    if facts.has_idle_gpus:
        faults.append(Step("idle_gpus", facts.largest))
    if facts.unsettled_by not in (None, "scaling_mismatch"):  # which leaves the losses within a run standing
        return _distinct(faults)
    # No setting of the main loop shortens start-up or shut-down, but faster storage does.
    recurring = [finding for finding in findings if not finding.once]
    switches = list(_switches(codes, recurring, facts))
    treated = {step.finding.id for step in switches if step.finding}
    general = [
        step
        for finding in findings
        if (step := _general(finding, recurring, facts)) and (finding.id not in treated or step.file)
    ]
    order = {finding.id: index for index, finding in enumerate(findings)}
    trials = sorted(
        [*switches, *general], key=lambda step: order[step.finding.id] if step.finding else len(order)
    )
    sound = (step for step in faults if not step.point.doubts)
    slight = [step for step in sound if step.finding and step.finding.share < _WORTH_A_TRIAL]
    grave = [step for step in faults if step not in slight]
    return _distinct([*grave, *_measured(assessment, facts), *trials, *slight, *_of_job(job)])


def _distinct(steps: Sequence[Step]) -> list[Step]:
    """Several findings, or one fault at several sizes, can call for the same step."""
    first: dict[object, Step] = {}
    for step in steps:
        file = step.file.file if step.file else ""
        first.setdefault((step.kind, step.switch.advice if step.switch else "", file), step)
    return list(first.values())


def _measured(assessment: Assessment, facts: Facts) -> Iterator[Step]:
    if facts.rivals and not facts.rivals_overlap and facts.rivals[0].name == assessment.variant:
        yield Step("variant", facts.sizes[facts.rivals[0].point])
    if facts.slower_layout:
        yield Step("layout", facts.sizes[facts.slower_layout.fastest])


def _switches(codes: Sequence[Code], findings: Sequence[Finding], facts: Facts) -> Iterator[Step]:
    for code in codes:
        for switch in code.switches:
            finding = next(filter(switch.treats, findings), None)
            point = facts.sizes.of(finding) if finding else facts.largest
            if (finding or not switch.symptoms) and switch.fits(point):
                yield Step("switch", point, finding, code, switch)


def _general(finding: Finding, findings: Sequence[Finding], facts: Facts) -> Step | None:
    point = facts.sizes.of(finding)
    if finding.symptom in _OF_FILES:
        file = _file_of(finding, point)
        operation = file.operation if file else finding.evidence.get("operation")
        is_metadata = finding.symptom == "io_metadata" or operation == Operation.METADATA
        kind = "metadata" if is_metadata else operation
        if file and _is_from_cache(file):
            return None
        is_curable = kind and not (finding.once and kind == Operation.WRITE)
        return Step(str(kind), point, finding, file=file) if is_curable else None
    if finding.once or finding.share < _WORTH_A_TRIAL or point.devices:
        return None
    if finding.symptom == "memory_bound" and point.nodes and point.ranks > point.nodes:
        return Step("spread", point, finding)
    is_only_size = facts.recommended is None and point.ranks > 1 and facts.grade != "good"
    if is_only_size and finding is _first(_OF_MESSAGES, findings):
        return Step("fewer_ranks", point, finding)
    # A program that has one rank may have no MPI, and a layout that was measured needs no trial.
    if finding.symptom in _OF_THREADS and point.ranks > 1 < point.threads and not facts.layouts:
        return Step("more_ranks", point, finding) if finding is _first(_OF_THREADS, findings) else None
    return None


def _is_from_cache(use: FileUse) -> bool:
    """Tiny unbuffered reads cost a system call each, whatever the storage."""
    is_tiny = use.bytes < _TINY_READ_BYTES * use.calls
    return use.path[-1] in ("read", "pread") and is_tiny and use.time_s < _CACHED_READ_S * use.calls


def _first(symptoms: Sequence[str], findings: Sequence[Finding]) -> Finding | None:
    return next((finding for finding in findings if finding.symptom in symptoms), None)


def _file_of(finding: Finding, point: Point) -> FileUse | None:
    """The longest use of a file from the finding's own code."""
    seen = finding.evidence
    fitting = (
        use
        for use in (point.file_io.files if point.file_io else ())
        if use.file == seen.get("file", use.file)
        and use.operation == seen.get("operation", use.operation)
        and (finding.region is None or finding.region in use.path)
    )
    return next(fitting, None)


def _of_job(job: Job | None) -> Iterator[Step]:
    if job is None:
        return
    if job.point.cores <= _HALF_EMPTY * job.point.paid_cores and not job.point.gpus:
        yield Step("idle_cores", job.point)
    if (job.peak_memory_bytes or 0) > _MUCH_MEMORY and job.memory:
        yield Step("memory", job.point)
