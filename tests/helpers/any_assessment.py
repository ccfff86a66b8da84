"""Seeded assessments with any mix of sizes, tools, missing metrics, variants and doubts."""

import random

from popassess import metrics
from popassess.core.context import RunContext, Shape
from popassess.core.device import Device, Kernel
from popassess.core.node_level import HotLine, HotPath, Indicator, NodeLevel
from popassess.core.profile import Measure
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.core.settings import Subject
from tests.helpers.made_profiles import made
from tests.helpers.reports import HOSTILE, LONG_NAME

SHAPES = [(1, 1), (1, 2), (1, 4), (2, 1), (2, 2), (3, 1), (4, 1), (4, 2), (8, 1), (16, 1)]
_NAMES = [
    "solve",
    "größe",
    "[application]",
    "halo (work before MPI_Wait)",
    LONG_NAME,
    HOSTILE.replace("/", ""),
]
_CALLS = [
    "MPI_Allreduce",
    "MPI_Send",
    "MPI_Init",
    "MPI_File_write",
    "write",
    "open",
    "cudaMemcpy",
    "libtpsstool",
]
_WARNINGS = ["oversubscribed", "noisy", "overhead", "missing_points", "start_up_included"]


def any_assessments(seed, count=1):
    """They share at least one shape, so that they can usually be compared."""
    chance = random.Random(seed)
    shapes = chance.sample(SHAPES, chance.choice([1, 2, 2, 3, 3, 5]))
    traits = _traits(chance)
    return [
        _assessment(
            chance,
            [shapes[0], *_some(chance, shapes[1:], 0.85)],
            chance.choice([traits, traits, _traits(chance)]),
        )
        for _ in range(count)
    ]


def _some(chance, items, share):
    return [item for item in items if chance.random() < share]


def _traits(chance):
    """What a profiler sees and what a program does, which the runs of a study mostly share."""
    flags = ("blind", "sampled", "totals", "counters", "ideal", "devices", "timed", "work", "nodes", "weak")
    return {
        **{flag: chance.random() < 0.25 for flag in flags},
        "names": chance.sample(_NAMES, chance.randint(1, 3)),
        "calls": _some(chance, _CALLS, 0.3),
        "gaps": _some(chance, Quantity, chance.choice([0, 0, 0, 0.1, 0.5])),
        "seconds": chance.choice([1e-4, 1, 100, 1e6]),
    }


def _assessment(chance, shapes, traits):
    profiles = [
        _profile(chance, shape, variant, repeat, traits if chance.random() < 0.9 else _traits(chance))
        for variant in chance.choice([[""], [""], ["O2", "O3"]])
        for shape in [shapes[0], *_some(chance, shapes[1:], 0.9)]
        for repeat in range(chance.choice([1, 1, 3]))
    ]
    names = {"code": ["", "solver"], "version": ["", "1", "2"], "machine": ["", "alpha", "alpha", "beta"]}
    assessment = metrics.assess(
        profiles,
        scaling=chance.choice([None, "strong", "weak"]),
        model=chance.choice([None, "additive", "multiplicative"]),
        subject=Subject(**{name: chance.choice(values) for name, values in names.items()}),
    )
    assessment = metrics.recompute(
        assessment, reference=chance.choice([None, None, assessment.points[-1].label])
    )
    added = [Notice(code=code, message=f"A warning of {code}.") for code in _some(chance, _WARNINGS, 0.1)]
    return assessment.model_copy(update={"warnings": (*assessment.warnings, *added)})


def _profile(chance, shape, variant, repeat, traits):
    ranks, threads = shape
    seen = 1 if traits["blind"] else threads
    columns, skew = ranks * seen, chance.choice([0, 0.05, 1])
    work = (
        traits["seconds"]
        / (1 if traits["weak"] else ranks * threads)
        * chance.choice([1, 1, 1, 1.5, 4, 0.05])
    )

    def row(seconds, main_only=False):
        return [
            0 if main_only and n % seen else seconds * (1 + skew * chance.random()) for n in range(columns)
        ]

    parent = "main/parallel" if seen > 1 else "main"
    times = {f"{parent}/{name}": row(work) for name in traits["names"]}
    times["main"] = row(work * chance.choice([0, 0.01, 1]), main_only=True)
    times |= {
        f"main/{call}": row(work * chance.choice([0, 0.1, 3]), main_only=True) for call in traits["calls"]
    }
    if seen > 1:
        times["main/parallel/barrier"] = row(work * chance.choice([0, 0.5]))
    runtime = max(map(sum, zip(*times.values(), strict=True)))
    rates = {Measure.VISITS: chance.choice([10, 1e8])}
    if traits["counters"]:
        rates |= {Measure.INSTRUCTIONS: chance.uniform(1e9, 2e9), Measure.CYCLES: 2e9}
    devices = [
        Device(
            name=f"GPU {n}",
            kernel_s=runtime * chance.choice([0, 0.2, 0.9]),
            exposed_transfer_s=chance.choice([None, runtime / 20]),
        )
        for n in range(chance.randint(1, 2))
    ]
    return made(
        times,
        threads=seen,
        measures={
            measure: {path: [time * rate for time in each] for path, each in times.items()}
            for measure, rate in rates.items()
        },
        source=f"runs/{variant}{ranks}x{threads}-{repeat}",
        tool="vtune" if traits["sampled"] else "builtin" if traits["blind"] else "scorep",
        sees_threads=not traits["blind"],
        estimated=traits["sampled"],
        totals_only=traits["totals"],
        shape_known=not (traits["sampled"] and shape == (1, 1) and chance.random() < 0.5),
        stated={Quantity.IDEAL_RUNTIME: runtime * chance.uniform(0.7, 1)} if traits["ideal"] else {},
        gaps=dict.fromkeys(traits["gaps"], "needs another run"),
        devices=tuple(devices) if traits["devices"] else (),
        kernels=(Kernel(name=LONG_NAME, time_s=devices[0].kernel_s),) if traits["devices"] else (),
        node_level=_node_level(work) if traits["sampled"] else None,
        context=RunContext(
            shape=Shape(ranks=ranks, threads=threads),
            variant=variant,
            nodes=-(-ranks // 2) if traits["nodes"] else None,
            work=ranks if traits["work"] else None,
            wall_s=runtime * 1.1 if traits["timed"] else None,
            baseline_wall_s=(runtime * chance.uniform(0.7, 1.2),) if traits["timed"] else (),
        ),
    )


def _node_level(seconds):
    return NodeLevel(
        indicators=[Indicator(name="Memory bound", value=41.5, unit="%")],
        hot_lines=[HotLine(file="flux.c", line=33, time_s=seconds)],
        hot_paths=[HotPath(frames=("main", "solve"), time_s=seconds)],
    )
