"""The kinds of cause. Each gives the statements that it adds to a time step, and the right answer."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.planted.source import Source, braces, parallel


@dataclass(frozen=True)
class Cause:
    statement: str
    functions: tuple[str, ...]  # a right finding names one of them; none: there must be no finding
    parts: tuple[str, ...] = ()  # share the guilt, but naming one of them misses the cause
    ranks: tuple[int, ...] = ()  # at fault, where only some are
    symptom: str = ""  # how it starts


def _uneven(source: Source, ranks: int, extra_ms: float) -> tuple[str, tuple[int, ...]]:
    """A time that is longer on one rank or on the first half."""
    slow = source.chance.randrange(ranks)
    if ranks > 3 and source.chance.random() < 0.3:
        return f"3 + {extra_ms} * (rank < size / 2)", tuple(range(ranks // 2))
    return f"3 + {extra_ms} * (rank == {slow})", (slow,)


def _imbalance(source: Source, ranks: int, extra_ms: float) -> Cause:
    ms, slow = _uneven(source, ranks, extra_ms)
    name = source.define([source.work(ms)])
    return Cause(f"{name}();", (name,), ranks=slow)


def small(source: Source, ranks: int) -> Cause:
    return _imbalance(source, ranks, source.chance.randint(10, 13))


def large(source: Source, ranks: int) -> Cause:
    return _imbalance(source, ranks, source.chance.randint(20, 35))


def one_caller(source: Source, ranks: int) -> Cause:
    ms, slow = _uneven(source, ranks, source.chance.randint(15, 25))
    shared = source.define([source.work("ms")], "double ms")
    guilty = source.define([f"{shared}({ms});"])
    calls = [f"{guilty}();", source.call(f"{shared}(20);")]
    source.chance.shuffle(calls)
    return Cause("\n".join(calls), (guilty, shared), ranks=slow)


def phase(source: Source, ranks: int) -> Cause:
    ms, slow = _uneven(source, ranks, source.chance.randint(6, 9))
    kernels = tuple(source.define([source.work(ms)]) for _ in range(source.chance.randint(3, 5)))
    name = source.define([f"{kernel}();" for kernel in kernels])
    return Cause(f"{name}();", (name,), parts=kernels, ranks=slow)


def moving(source: Source, _ranks: int) -> Cause:
    name = source.define([source.work(f"3 + {source.chance.randint(20, 30)} * (rank == step % size)")])
    return Cause(f"{name}();", (name,))


def one_rank(source: Source, ranks: int) -> Cause:
    rank = source.chance.randrange(ranks)
    name = source.define([source.work(source.chance.randint(15, 30))])
    return Cause(f"if (rank == {rank}) {name}();", (name,), ranks=(rank,))


def _file_io(source: Source, ranks: int, opening: str, call: str) -> Cause:
    rank = source.chance.choice((0, source.chance.randrange(ranks)))
    transfer = f"lseek(file, 0, SEEK_SET), {call}(file, block, sizeof block);"
    repeated = f"REPEAT_FOR({source.chance.randint(18, 30)}) {transfer}"
    name = source.define([f"int file = open({opening});", repeated, "close(file);"])
    return Cause(f"if (rank == {rank}) {name}();", (name,), ranks=(rank,), symptom="io")


def reading(source: Source, ranks: int) -> Cause:
    return _file_io(source, ranks, '"input.dat", O_RDONLY', "read")


def writing(source: Source, ranks: int) -> Cause:
    return _file_io(source, ranks, '"output.dat", O_WRONLY | O_CREAT, 0600', "write")


def pipeline(source: Source, ranks: int) -> Cause:
    stage = source.define([source.work(source.chance.randint(30, 45) / ranks)])
    sweep = source.define(
        [
            "if (rank > 0) MPI_Recv(in, 8, MPI_DOUBLE, rank - 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);",
            f"{stage}();",
            "if (rank < size - 1) MPI_Send(out, 8, MPI_DOUBLE, rank + 1, 7, MPI_COMM_WORLD);",
        ]
    )
    return Cause(f"{sweep}();", (sweep, stage))


def even_sum(source: Source, _ranks: int) -> Cause:
    ms = source.chance.randint(12, 25)
    rising, falling = (f"3 + {ms}.0 * {share} / (size - 1)" for share in ("rank", "(size - 1 - rank)"))
    return Cause("\n".join(source.buried(source.call(source.work(each))) for each in (rising, falling)), ())


def serial_part(source: Source, _ranks: int) -> Cause:
    name = source.define([source.work(source.chance.randint(15, 30))])
    return Cause(f"{name}();", (name,))


def thread_imbalance(source: Source, _ranks: int) -> Cause:
    ms = f"3 + {source.chance.randint(20, 30)} * (omp_get_thread_num() == {source.chance.randrange(2)})"
    if source.chance.random() < 0.5:
        name = source.define([parallel(source.work(ms))])
        return Cause(f"{name}();", (name,))
    name = source.define([source.work(ms)])
    return Cause(source.call(parallel(source.call(source.work(8)), f"{name}();")), (name,))


def lock(source: Source, _ranks: int) -> Cause:
    held = source.work(f"{source.chance.randint(30, 40)}.0 / omp_get_num_threads()")
    critical = [f"#pragma omp critical\n{braces([held])}"]
    name = source.define(
        source.chance.choice((critical, ["omp_set_lock(&lock);", held, "omp_unset_lock(&lock);"]))
    )
    return Cause(source.call(parallel(f"{name}();")), (name,))


CASES: dict[str, Callable[[Source, int], Cause]] = {
    "small": small,
    "one_caller": one_caller,
    "phase": phase,
    "moving": moving,
    "one_rank": one_rank,
    "reading": reading,
    "writing": writing,
    "pipeline": pipeline,
    "halo": large,  # whose ranks meet only in a halo exchange
    "even_sum": even_sum,
    "serial_part": serial_part,
    "thread_imbalance": thread_imbalance,
    "lock": lock,
    "start_up": large,  # after a start-up that loses more in this short run
}
THREADED = ("serial_part", "thread_imbalance", "lock")
