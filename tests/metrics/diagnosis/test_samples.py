"""The cause that was planted in each recorded program leads its findings."""

import pytest

from popassess.metrics import assess
from popassess.profiles import find_runs, read
from tests.helpers.paths import PUBLIC, RECORDED, needs_public

pytestmark = pytest.mark.slow


def diagnosed(path):
    return assess(map(read, find_runs([path])), scaling="weak" if "weak" in path.name else "strong")


@pytest.mark.parametrize(
    ("name", "symptom", "region", "loss_s"),  # the losses follow from the programs' arguments
    [
        ("imbalance", "imbalance", "compute_flux", 0.09),
        ("imbalance/4x1", "imbalance", "compute_flux", 0.18),
        ("regression/v1-4x1", "imbalance", "compute_flux", 0.18),
        ("preload/4x1", "imbalance", None, 0.155),
        ("alternating/4x1", "serialisation", "relax", 0.6),
        ("alternating/4x1-nonblocking", "serialisation", "relax", 0.6),
        ("pipeline", "serialisation", "sweep_block", 1.05),
        ("pipeline/4x1/profile.cubex", "serialisation", "sweep_block", 0.45),
        ("halo/6x1-small", "serialisation", "update_cells", 0.36),
        ("halo/6x1-large", "bandwidth", "exchange_halo", 1.39),  # measured
        ("weak", "computation_growth", "update_global_table", 0.56),
        ("hybrid", "serial_region", "pack_buffers", 0.3),
        ("hybrid/2x2", "imbalance", "compute_tile", 0.392),
        ("two_nodes", "imbalance", "compute_tile", 0.196),
        ("hybrid_master", "imbalance", "compute_tile", 0.4),
        ("omp_amdahl", "thread_imbalance", "compute_chunk", 0.343),
        ("omp_critical/1x4", "locks", "merge_shared", 0.6),
        ("omp_critical/1x4-lock", "locks", "solve", 0.6),
        ("fileio/2x1-runtime-wrap", "io", "slow_read", 0.3),
        ("fortran_mpi", "imbalance", "physics::advance", 0.25),
        ("phases", "imbalance", "relax", 0.6),
        ("python", "imbalance", "__main__:advance", 0.25),
        ("opencl/1x1", "offload", "solve", 0.48),  # measured
        ("hot/2x1-unfiltered", "call_overhead", "cell_index", 0.66),  # measured
    ],
)
def test_the_planted_cause_leads(name, symptom, region, loss_s):
    leading = diagnosed(RECORDED / name).findings[0]
    assert (leading.symptom, leading.region) == (symptom, region)
    assert leading.loss_s == pytest.approx(loss_s, rel=0.04)


def test_tasks_show_both_of_their_equal_losses():
    losses = {finding.id: finding.loss_s for finding in diagnosed(RECORDED / "omp_tasks").findings}
    assert losses == pytest.approx(
        {"serial_region:build_graph": 0.15, "thread_imbalance:process_item": 0.15}, rel=0.02
    )


def test_lesser_causes_follow_with_their_places():
    places = [(each.region, each.line) for each in diagnosed(RECORDED / "imbalance").findings if each.region]
    assert sorted(places) == [("compute_flux", 18), ("read_input", 11), ("write_results", 33)]


@pytest.mark.parametrize(
    "name", ["imbalance/1x1", "omp_amdahl/1x1", "hybrid/1x1", "weak/1x1", "hot/2x1-filtered"]
)
def test_a_healthy_run_has_no_findings(name):
    assert diagnosed(RECORDED / name).findings == ()


@needs_public
@pytest.mark.parametrize(
    ("name", "symptom"),
    [
        ("cube/miniweather-strong", "io_metadata"),
        ("cube/btmz-a-strong", "imbalance"),
        ("cube/lulesh-weak", "computation_growth"),
        ("cube/lpt-p720", "io"),
    ],
)
def test_public_series_get_their_main_loss(name, symptom):
    assert diagnosed(PUBLIC / name).findings[0].symptom == symptom
