"""A C program under construction: random names, random call trees, and work of a known length."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

_VERBS = "update compute apply build advance project filter smooth assemble limit relax map scale trace"
_NOUNS = "flux mesh cells forces field tracers stress weights basis sources grid spectrum edges density"

# Work lasts until a deadline, so that it takes the same time on any processor. As a macro, it has no frame.
_HEAD = """\
#include <fcntl.h>
#include <mpi.h>
#include <omp.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline)) void
#define NOW_MS ({ struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); t.tv_sec * 1e3 + t.tv_nsec / 1e6; })
#define REPEAT_FOR(ms) for (double end = NOW_MS + (ms); NOW_MS < end;)
#define COMPUTE(ms) REPEAT_FOR(ms) for (volatile int i = 0; i < 20000; i++)
#define SLEEP(ms) nanosleep(&(struct timespec){0, (ms) * 1e6}, NULL)

int rank, size, step;
double out[64], in[64];
char block[1 << 20];
omp_lock_t lock;
"""


@dataclass(frozen=True)
class Style:
    computes: bool  # or else it sleeps
    has_helper: bool  # all work is done in one function that every other calls

    def __str__(self) -> str:
        return ("computing" if self.computes else "sleeping") + ("-helper" if self.has_helper else "")


class Source:
    """Methods that make code return a statement. Times are C expressions, in milliseconds."""

    def __init__(self, chance: random.Random, style: Style, threads: int) -> None:
        self.chance, self._threads = chance, threads
        self._names = ["_".join(words) for words in product(_VERBS.split(), _NOUNS.split())]
        chance.shuffle(self._names)
        self._functions: list[str] = []
        self._work = "COMPUTE" if style.computes else "SLEEP"
        self.helper = self.define([self.work("ms")], "double ms") if style.has_helper else None
        self._work = self.helper or self._work

    def define(self, body: Sequence[str], parameters: str = "void") -> str:
        """Returns the new function's name."""
        name = self._names.pop()
        self._functions.append(f"FUNCTION {name}({parameters})\n{braces(body)}\n")
        return name

    def call(self, *body: str) -> str:
        return f"{self.define(body)}();"

    def work(self, ms: float | str) -> str:
        return f"{self._work}({ms if isinstance(ms, str) else round(ms, 2)});"

    def innocent(self, ms: float, depth: int = 2) -> str:
        """A tree of functions that takes every thread of every rank equally long."""
        if depth and ms > 12 and self.chance.random() < 0.8:
            weights = [self.chance.uniform(1, 3) for _ in range(self.chance.randint(2, 3))]
            return self.call(*(self.innocent(ms * each / sum(weights), depth - 1) for each in weights))
        return self.call(parallel(self.work(ms)) if self._threads > 1 else self.work(ms))

    def buried(self, statement: str) -> str:
        """Below up to two callers, some of which also call innocent code."""
        for _ in range(self.chance.randint(0, 2)):
            body = [statement, *(self.innocent(5) for _ in range(self.chance.randint(0, 1)))]
            self.chance.shuffle(body)
            statement = self.call(*body)
        return statement

    def collective(self) -> str:
        calls = (
            "MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);",
            "MPI_Allgather(out, 1, MPI_DOUBLE, in, 1, MPI_DOUBLE, MPI_COMM_WORLD);",
            "MPI_Barrier(MPI_COMM_WORLD);",
        )
        return self.call(self.chance.choice(calls))

    def halo_exchange(self) -> str:
        sides = (
            ("(rank + 1) % size", "(rank + size - 1) % size"),
            ("(rank + size - 1) % size", "(rank + 1) % size"),
        )
        if self.chance.random() < 0.5:
            return self.call(
                *(
                    f"MPI_Sendrecv(out, 8, MPI_DOUBLE, {to}, {tag}, in, 8, MPI_DOUBLE, {origin}, {tag},"
                    " MPI_COMM_WORLD, MPI_STATUS_IGNORE);"
                    for tag, (to, origin) in enumerate(sides)
                )
            )
        posts = [
            f"MPI_Irecv(in + 8 * {tag}, 8, MPI_DOUBLE, {origin}, {tag}, MPI_COMM_WORLD, requests + {tag});\n"
            f"MPI_Isend(out, 8, MPI_DOUBLE, {to}, {tag}, MPI_COMM_WORLD, requests + 2 + {tag});"
            for tag, (to, origin) in enumerate(sides)
        ]
        return self.call("MPI_Request requests[4];", *posts, "MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);")

    def text(self, body: Sequence[str]) -> str:
        main = [
            "int provided;",
            "MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);",
            "MPI_Comm_rank(MPI_COMM_WORLD, &rank);",
            "MPI_Comm_size(MPI_COMM_WORLD, &size);",
            *(["omp_init_lock(&lock);"] if self._threads > 1 else []),
            *body,
            "MPI_Finalize();",
        ]
        return "\n".join([_HEAD, *self._functions, f"int main(int argc, char **argv)\n{braces(main)}\n"])


def braces(body: Sequence[str]) -> str:
    return "\n".join(["{", *(f"    {line}" for line in "\n".join(body).splitlines()), "}"])


def parallel(*body: str) -> str:
    return f"#pragma omp parallel\n{braces(body)}"
