"""Which of the measured facts answer the owner's question. What the words leave unclear stays open."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from popassess.core.assessment import Assessment, VariantResult
from popassess.core.diagnosis import Prediction
from popassess.core.point import Point
from popassess.reports.facts import Facts

_UNITS = r"nodes?|gpus?|cores?|cpus?|ranks?|(?:mpi )?(?:process(?:es|ors?)?|tasks?|ranks?)|threads?"
_CLAUSE_END = re.compile(
    r"(?<=[?!;.])\s+|,?\s+(?:and|but)\s+(?=(?:why|how|wh[ae]\w+|which|is|does|can|should)\b)"
)
_ASKS = re.compile(r"\?$|^(?:please|tell|find|explain)\b|\b(?:why|how|what|which|where|whether)\b")
_SIZE = re.compile(
    rf"\b(?:how many|number of|more|fewer) (?:\w+ )?(?:{_UNITS})\b|\b(?:job|what|which|best|right) size\b"
    r"|\b(?:node|core|rank) count\b|\bscal(?:e|es|ing|ability)\b|\bhow (?:large|big) a job\b"
)
_MORE = re.compile(rf"\bmore (?:\w+ )?(?:{_UNITS})\b|\b(?:further|beyond)\b")
_LAYOUT = re.compile(r"\b(?:threads?|openmp|hybrid|layouts?|pure mpi|per node|\d+ ?[x×] ?\d+)\b")
_VARIANT = re.compile(
    r"\b(?:variants?|compilers?|builds?|versions?)\b|\bwhich (?:one )?is (?:the )?(?:fast|best)"
)
_WHY = re.compile(
    r"\b(?:why|what|where)\b.*\b(?:slow\w*|scal\w+|\w*efficien\w+|speed\w*|faster|perform\w*|limit\w*"
    r"|longer|so long|optimi[sz]e|improve|change first|holds?|time (?:go|spent|lost))\b"
    r"|\bbottlenecks?\b|^why\W*$|\bhow\b.*\b(?:faster|speed \w* ?up)\b"
)
_MEMORY = re.compile(r"\bhow much (?:memory|ram)\b")
_FILES = re.compile(r"\bi/o\b|\b(?:output|writing|reading)\b.*\b(?:slow\w*|bottleneck|cost|problem)\b")
# Another machine, time or problem, or something other than speed.
_UNMEASURED = re.compile(
    r"\b(?:buy|price|energy|accura\w+|correct\w*|crash\w*|wrong|laptop|workstation|cloud"
    r"|upgrade\w*|update[ds]?|since|yesterday|last (?:week|month|year)|used to|previous\w*|sometimes"
    r"|port(?:ed|ing)?|rewrit\w+|versions?|compilers?"
    r"|(?:new|old|other|another|next) (?:machine|cluster|system|nodes?|release|partition)"
    r"|(?:larger|bigger|smaller|finer|doubled? the) (?:mesh|grid|problem|case|input|system|model)"
    r"|\d+ (?:seconds?|minutes?|hours?|days?|million|billion))\b"
)
_COUNT = re.compile(
    rf"(?<![\w.×])(\d{{1,8}})(?: (?:or|and|to|than on|instead of) (\d{{1,8}}))?[ -]({_UNITS})\b"
)
_AGAINST = re.compile(r"\b(?:than(?: on| with| at)?|instead of|or) (\d{1,8})\b(?! ?[x×])")


@dataclass
class Answer:
    question: str
    topics: list[str] = field(default_factory=list)  # macros of `advice/answer.html`, in the order asked
    points: list[Point] = field(default_factory=list)  # the measured sizes that it names
    predictions: list[Prediction] = field(default_factory=list)
    variant: VariantResult | None = None  # one that it names, other than the fastest
    is_open: bool = False  # a part of it is left to the consultant


def answer(assessment: Assessment, facts: Facts) -> Answer | None:
    if not (question := " ".join(assessment.provenance.get("question", "").split())):
        return None
    found = Answer(question)
    clauses = _CLAUSE_END.split(re.sub(r"(?<=\d),(?=\d{3}\b)", "", question.casefold()))
    asked = list(filter(_ASKS.search, clauses)) or clauses
    context = " ".join(clause for clause in clauses if clause not in asked)
    for clause in asked:
        topics = list(_topics(clause, context, assessment, facts, found))
        found.is_open |= not topics
        found.topics += [topic for topic in topics if topic not in found.topics]
    return found


def _topics(clause: str, context: str, assessment: Assessment, facts: Facts, found: Answer) -> Iterator[str]:
    whole = f"{context} {clause}"
    named = [each for each in facts.rivals if _mentions(clause, each.name)]
    if named or (facts.rivals and _VARIANT.search(clause)):
        found.variant = next((each for each in named if each is not facts.rivals[0]), found.variant)
        yield "variant"
        if not _SIZE.search(clause):
            return
    elif _UNMEASURED.search(whole) or ("gpu" in whole and not facts.largest.gpus):
        return
    if _LAYOUT.search(clause) and facts.layouts:
        yield "layout"
        if not re.search(r"\bhow many (?:nodes|cores)\b", clause):
            return
    if _MEMORY.search(clause):
        yield from ["memory"] if facts.largest.resources else []
        return
    if _FILES.search(clause):
        yield from ["files"] if facts.io_share or facts.largest.file_io else []
        return
    yield from _of_scaling(clause, whole, assessment, facts, found)


def _of_scaling(
    clause: str, whole: str, assessment: Assessment, facts: Facts, found: Answer
) -> Iterator[str]:
    counts = _counts(whole)
    if counts and (sizes := _look_up(counts, assessment, facts, found)):
        yield sizes
    if _WHY.search(clause):
        if _can_say_why(facts) and (counts or " than " not in whole):
            found.is_open |= any(point.cores > facts.largest.cores for point in found.points)
            yield "why"
        else:
            found.is_open = True
    elif facts.recommended and (_SIZE.search(clause) or counts):
        is_unseen = facts.is_largest_recommended and not (
            assessment.forecast and assessment.forecast.predictions
        )
        found.is_open |= is_unseen and bool(_MORE.search(clause))
        yield "size"
    elif counts:
        found.is_open = True


def _mentions(clause: str, name: str) -> bool:
    return len(name) > 1 and bool(re.search(rf"(?<!\w){re.escape(name.casefold())}(?!\w)", clause))


def _counts(text: str) -> list[tuple[int, str]]:
    counts = [(int(n), unit) for *numbers, unit in _COUNT.findall(text) for n in numbers if n]
    others = [(int(number), counts[0][1]) for number in _AGAINST.findall(text)] if counts else []
    return list(dict.fromkeys([*counts, *others]))


def _look_up(counts: list[tuple[int, str]], assessment: Assessment, facts: Facts, found: Answer) -> str:
    for count, unit in counts:
        sized = (each for each in assessment.points if each.size_known and each.runtime_s)
        measured = [point for point in sized if _count(point, unit) == count]
        each = _count(facts.largest, unit) or 1
        cores = count * facts.largest.cores / each
        predicted = [
            p for p in (assessment.forecast.predictions if assessment.forecast else ()) if p.cores == cores
        ]
        if measured:
            point = min(measured, key=lambda p: (bool(p.doubts), (p.runtime_s or 0) / p.work))
            found.points += [point] if all(point is not other for other in found.points) else []
        elif predicted and _count(facts.largest, unit):
            found.predictions += [
                prediction for prediction in predicted if prediction not in found.predictions
            ]
        else:
            found.is_open = True
    return "named_sizes" if found.points or found.predictions else ""


def _count(point: Point, unit: str) -> int | None:
    counts = {
        "nod": point.nodes,
        "gpu": point.gpus,
        "cor": point.cores,
        "cpu": point.cores,
        "thr": point.threads,
    }
    return counts.get(unit[:3], point.ranks)


def _can_say_why(facts: Facts) -> bool:
    return bool(facts.shared_cores) or (
        not (facts.unsettled_by or facts.largest.doubts or facts.situation == "unknown")
    )
