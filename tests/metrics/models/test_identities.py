"""What holds for every series, in every model, for the values that are shown."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popassess.core.assessment import Assessment
from popassess.core.device import Device
from popassess.core.profile import Measure
from popassess.metrics import assess, recompute
from popassess.metrics.models import choose_model
from tests.helpers.made_profiles import codes, made

ALWAYS = {
    "global_efficiency",
    "parallel_efficiency",
    "load_balance",
    "communication_efficiency",
    "computation_scaling",
    "serialisation_efficiency",
    "transfer_efficiency",
}
MODELS = st.sampled_from([None, "multiplicative", "additive"])
SCALINGS = st.sampled_from(["strong", "weak"])


def random_run(random, threads, *, mpi, extras, traced):
    """A physically possible run: workers live inside parallel regions, and main threads do all the rest."""
    rank = np.repeat(np.arange(len(threads)), threads)
    is_main = np.diff(rank, prepend=-1) == 1

    def on_main(scale):
        return random.uniform(0.01, 1, len(rank)) * is_main * scale

    in_regions = random.uniform(1, 10, len(threads))[rank]
    work = in_regions * (random.uniform(0.1, 1, len(rank)) if max(threads) > 1 else 1)
    times = {
        "main/serial": on_main(3),
        "main/parallel/work": work,
        "main/parallel/barrier": in_regions - work,
    }
    measures = {
        Measure.INSTRUCTIONS: {"main/parallel/work": work * random.uniform(1e9, 4e9)},
        Measure.CYCLES: {"main/parallel/work": work * random.uniform(2e9, 3e9)},
    }
    devices = ()
    if mpi:
        times |= {"main/MPI_Init": on_main(9), "main/MPI_Recv": on_main(5)}
    if traced and mpi:
        measures[Measure.MPI_WAIT] = {
            "main/MPI_Recv": times["main/MPI_Recv"] * random.uniform(0, 1, len(rank))
        }
    if extras:
        times |= {"main/write": on_main(1), "main/open": on_main(1), "main/cudaMemcpy": on_main(2)}
        devices = tuple(
            Device(name=name, kernel_s=random.uniform(0.1, 0.6), exposed_transfer_s=random.uniform(0, 0.4))
            for name in "ab"
        )
    hosts = tuple(f"node{index % 2}" for index in range(len(threads)))
    return made(times, threads=threads, measures=measures, hosts=hosts, devices=devices)


@st.composite
def series(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    most_ranks, most_threads = draw(st.sampled_from([(6, 1), (1, 4), (4, 3)]))
    shape = st.lists(st.integers(1, most_threads), min_size=1, max_size=most_ranks)
    extras = draw(st.booleans())
    return [
        random_run(random, threads, mpi=most_ranks > 1, extras=extras, traced=draw(st.booleans()))
        for threads in draw(st.lists(shape, min_size=1, max_size=3))
        for _ in range(draw(st.integers(1, 3)))
    ]


@given(series(), MODELS, SCALINGS)
def test_every_parent_is_made_of_its_children(runs, model, scaling):
    assessment = assess(runs, model=model, scaling=scaling)

    parents = [node for node in choose_model(assessment.points, model).nodes if node.children]
    for point in assessment.points:
        for node in parents:
            children = [point.value(child.formula.key) for child in node.children]
            if None in children:
                assert {"transfer_efficiency", "process_transfer_efficiency"} & {
                    child.formula.key for child in node.children
                }
                continue
            combined = (
                math.prod(children) if node.rule == "product" else 1 - sum(1 - each for each in children)
            )
            assert point.value(node.formula.key) == pytest.approx(combined), node.formula.key


@given(series(), MODELS, SCALINGS)
def test_values_and_intervals_stay_within_bounds_and_times_add_up(runs, model, scaling):
    assessment = assess(runs, model=model, scaling=scaling)

    reference = assessment.reference
    for point in assessment.points:
        assert point.metrics.keys() >= ALWAYS | {row.key for row in assessment.tree}
        for formula in choose_model(assessment.points, model).formulas:
            metric = point.metrics[formula.key]
            assert (metric.value is None) == bool(metric.reason)
            assert metric.value is None or 0 < metric.value <= (1 if formula.bounded else math.inf)
            if metric.low is not None:
                assert 0 <= metric.low <= metric.value <= metric.high <= (1 if formula.bounded else math.inf)
        assert sum(point.time_by_kind.values()) == pytest.approx(point.runtime_s)
        assert point.value("global_efficiency") / reference.value("global_efficiency") == pytest.approx(
            point.speedup * reference.cores / point.cores
        )
    assert not {"bounds", "time_sum"} & set(codes(assessment))


@given(series(), MODELS, SCALINGS)
def test_the_stored_json_is_enough_to_change_every_choice(runs, model, scaling):
    stored = Assessment.from_dict(assess(runs, model="additive" if model else None).to_dict())
    reference = stored.points[-1].label

    again = recompute(stored, scaling=scaling, model=model, reference=reference)

    assert again.to_dict() == assess(runs, scaling=scaling, model=model, reference=reference).to_dict()


@given(series())
def test_the_order_of_the_runs_does_not_matter(runs):
    forwards, backwards = assess(runs), assess(reversed(runs))

    for one, other in zip(forwards.points, backwards.points, strict=True):
        assert one.label == other.label
        assert [one.value(key) for key in one.metrics] == pytest.approx(
            [other.value(key) for key in one.metrics]
        )
