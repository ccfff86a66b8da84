"""The program of a seed."""

import random

from benchmarks.planted.cases import CASES, THREADED
from benchmarks.planted.source import Source, Style, braces
from popassess.core.record import Record

STYLES = tuple(Style(computes, has_helper) for has_helper in (False, True) for computes in (False, True))
SEEDS_FOR_ALL = len(CASES) * len(STYLES)  # so many seeds in a row hold every case in every style


class Answer(Record):
    """What was planted. The fields that `Cause` has too mean the same."""

    seed: int
    case: str
    style: str
    shape: tuple[int, int]  # ranks and threads
    steps: int
    functions: tuple[str, ...]
    parts: tuple[str, ...]
    ranks: tuple[int, ...]
    symptom: str
    helper: str | None
    one_off: tuple[str, ...]  # functions that lose time before or after the main loop

    @property
    def name(self) -> str:
        return f"{self.seed:04}-{self.case}-{self.style}"


def generate(seed: int) -> tuple[str, Answer]:
    """The C source, and what a right diagnosis of it says."""
    chance = random.Random(seed)
    cycle, index = divmod(seed, len(CASES))
    case, style = list(CASES)[index], STYLES[(cycle + index) % len(STYLES)]
    ranks, threads = _shape(chance, style, case in THREADED)
    source = Source(chance, style, threads)
    cause = CASES[case](source, ranks)

    work = [source.buried(cause.statement), *(source.innocent(chance.uniform(12, 28)) for _ in range(2))]
    chance.shuffle(work)
    if case == "halo":
        work.append(source.buried(source.halo_exchange()))
    else:
        if chance.random() < 0.4:
            work.insert(chance.randint(0, len(work)), source.halo_exchange())
        work.append(source.buried(source.collective()))
    steps = ranks * round(chance.randint(10, 14) / ranks)  # a moving cause visits all ranks equally often
    loop = f"for (step = 0; step < {steps}; step++)\n{braces(chance.choice((work, [source.call(*work)])))}"
    body = [source.call(loop) if chance.random() < 0.5 else loop]

    one_off: tuple[str, ...] = ()
    if case == "start_up":
        one_off = tuple(source.define([source.work(ms)]) for ms in (chance.randint(400, 600), 100))
        share = "MPI_Bcast(out, 8, MPI_DOUBLE, 0, MPI_COMM_WORLD);"
        body.insert(0, source.call(f"if (rank == 0) {one_off[0]}();", share))
        body.append(source.call(f"if (rank == 0) {one_off[1]}();", "MPI_Barrier(MPI_COMM_WORLD);"))
    answer = Answer(
        seed=seed,
        case=case,
        style=str(style),
        shape=(ranks, threads),
        steps=steps,
        functions=cause.functions,
        parts=cause.parts,
        ranks=cause.ranks,
        symptom=cause.symptom,
        helper=source.helper,
        one_off=one_off,
    )
    return source.text(body), answer


def _shape(chance: random.Random, style: Style, is_threaded: bool) -> tuple[int, int]:
    """A program that computes needs a core for each thread, and must run on a machine with two."""
    if style.computes:
        return (1, 2) if is_threaded else (2, 1)
    return (chance.randint(1, 2), chance.randint(2, 4)) if is_threaded else (chance.randint(3, 5), 1)
