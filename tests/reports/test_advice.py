"""What can be changed today, the job script and the switches of known codes."""

import re
import subprocess
from dataclasses import replace

import pytest

from popassess import metrics
from popassess.core.context import Shape
from popassess.core.device import Device
from popassess.core.diagnosis import Finding
from popassess.core.errors import InputError
from popassess.core.file_io import FileIo, FileUse, IoTotal
from popassess.core.record import Notice
from popassess.core.resources import RankResources
from popassess.core.settings import Branding, SiteFacts, Subject
from popassess.reports import render_html, summary_text
from tests.helpers.made_profiles import made, mpi_run
from tests.helpers.reports import Page, run, series

SLURM = SiteFacts(scheduler="slurm", cores_per_node=4, whole_nodes=True, partition="std", mpi_plugin="pmix")


def script(assessment):
    return re.search(r"<pre>#!/bin/bash\n(.*?)</pre>", render_html(assessment), re.DOTALL)[1].splitlines()


def with_resources(profile, cpus, wait_s=0, memory=1):
    used = {"host": "n1", "peak_memory_bytes": memory, "cpu_s": 1, "core_wait_s": wait_s}
    ranks = tuple(RankResources(rank=rank, cpus=own, **used) for rank, own in enumerate(cpus))
    return replace(profile, resources=ranks, hosts=("n1",) * len(cpus))


def test_the_script_asks_for_the_recommended_job_and_not_the_diagnosed_one():
    runs = [mpi_run([seconds] * ranks) for ranks, seconds in ((4, 4000), (8, 2200), (16, 1500))]
    assessment = metrics.assess(runs, cluster=SLURM)

    assert script(assessment) == [
        *(
            f"#SBATCH --{option}"
            for option in ("nodes=2", "ntasks=8", "ntasks-per-node=4", "cpus-per-task=1")
        ),
        *(
            f"#SBATCH --{option}"
            for option in ("hint=nomultithread", "time=0:57:00", "exclusive", "partition=std")
        ),
        "export OMP_NUM_THREADS=1",
        "srun --mpi=pmix --cpus-per-task=1 --cpu-bind=cores PROGRAM ARGUMENTS",
    ]
    text = summary_text(assessment)
    assert "#SBATCH --nodes=2 --ntasks=8" in text
    assert "The findings are about 16 cores" in text


@pytest.mark.slow
@pytest.mark.slurm
@pytest.mark.usefixtures("slurm")
def test_slurm_runs_the_script_with_the_recommended_layout(tmp_path):
    site = SiteFacts(scheduler="slurm", cores_per_node=4, whole_nodes=True)
    command = {"scheduler": "slurm", "command": "printenv OMP_NUM_THREADS SLURM_JOB_NUM_NODES"}
    profile = with_resources(made({"main/parallel/solve": [1] * 8}, threads=2), [[[0], [1]]] * 4)
    lines = script(metrics.assess([profile], cluster=site, provenance=command))
    (tmp_path / "job.sh").write_text("\n".join(["#!/bin/bash", *lines]))

    subprocess.run(["sbatch", "--wait", "--output=out", "--error=err", "job.sh"], cwd=tmp_path, check=True)

    assert (tmp_path / "out").read_text().split() == ["2"] * 8


def test_memory_is_asked_for_by_the_fullest_node():
    profile = with_resources(mpi_run([5, 5]), [[[0]], [[1]]], memory=10 * 2**30)
    assert "#SBATCH --mem=24G" in script(metrics.assess([profile]))


def test_a_job_that_leaves_its_node_half_empty_is_told_so():
    text = summary_text(metrics.assess([mpi_run([10]), mpi_run([7, 7])], cluster=SLURM))
    assert "Use 2 cores: this machine charges for whole nodes" in text
    assert "costs 28.0 core-seconds, counting whole nodes" in text
    assert "This job uses 2 of 4 cores" in text


def test_a_slower_layout_is_not_called_good():
    hybrid = mpi_run([19.92] * 2, 20, sees_threads=False, context={"shape": Shape(ranks=2, threads=2)})
    text = summary_text(metrics.assess([mpi_run([10] * 4), hybrid]))

    assert "runs at 50% efficiency" in text
    assert "the fastest layout is 4 ranks × 1 thread; 2 ranks × 2 threads takes 100% longer" in text
    assert "#SBATCH --ntasks=4 --cpus-per-task=1" in text


def test_bad_binding_leads_page_one_and_the_code_is_not_blamed():
    starved = made(
        {"main/parallel/solve": [10, 10]}, threads=2, notices=(Notice(code="starved", message="x"),)
    )
    text = summary_text(metrics.assess([with_resources(starved, [[[0], [0]]], wait_s=10)]))

    assert text.startswith("The program loses up to 50% of its runtime to how the job is started")
    assert "srun --cpus-per-task=2 --cpu-bind=cores" in text
    assert "solve" not in text


def test_each_variant_has_its_diagnosis_in_the_report():
    assessment = metrics.assess([run(4, skew=0, variant="even"), run(4, variant="skewed")])
    assert re.search(
        r"skewed [\d.]+ s at 4×1\. It spends .* imbalance, mostly in compute_flux\. [^.]* compute_flux",
        Page(render_html(assessment)).text,
    )


@pytest.mark.parametrize(
    ("program", "symptom", "switch"),
    [
        ("gmx_mpi", "imbalance", "-dlb yes"),
        ("lmp", "imbalance", "fix lb all balance"),
        ("pw.x", "bandwidth", "-nk N, where N divides both their number and the 4 ranks"),
        ("vasp_std", "latency", "KPAR"),
        ("cp2k.psmp", "io", "PRINT_LEVEL LOW"),
        ("simpleFoam", "imbalance", "method scotch"),
    ],
)
def test_a_known_code_gets_the_switch_for_its_loss_and_no_other_code_does(program, symptom, switch):
    def said(program, symptom):
        assessment = metrics.assess([run(4, provenance={"program": program})])
        loss = {"metric": "load_balance", "region": None, "loss_s": 1, "share": 0.1, "core_hours": 1}
        finding = Finding(id="x", symptom=symptom, point="4x1", **loss)
        return summary_text(assessment.model_copy(update={"findings": (finding,)}))

    assert switch in said(program, symptom)
    assert switch not in said(program, "locks")
    assert switch not in said(f"my_{program}.exe", symptom)


def test_a_slow_read_gets_no_advice_on_writing():
    loss = {"id": "io", "metric": "load_balance", "region": None, "loss_s": 1, "share": 0.1, "core_hours": 1}
    finding = Finding(symptom="io", evidence={"operation": "read"}, **loss)
    text = summary_text(series(4, subject=Subject(code="lammps")).model_copy(update={"findings": (finding,)}))

    assert "Copy the input to faster storage" in text
    assert not re.search("dump|Write", text)


@pytest.mark.parametrize(
    ("call", "size", "calls", "helps"),
    [("read", 8, 1e6, False), ("read", 8, 1e3, True), ("read", 1024, 1e6, True), ("fgets", 8, 1e6, True)],
)
def test_faster_storage_is_no_cure_for_tiny_reads_from_the_cache(call, size, calls, helps):
    total = {"time_s": 1, "bytes": size * calls, "calls": calls}
    use = FileUse(file="in.dat", path=(call,), operation="read", ranks=1, slowest_rank=0, max_s=1, **total)
    io = FileIo(totals={"read": IoTotal(**total)}, files=(use,), ranks=())
    loss = {"id": "io", "metric": "load_balance", "region": None, "loss_s": 1, "share": 0.1, "core_hours": 1}
    assessment = series(4)
    changes = {
        "points": (assessment.points[0].model_copy(update={"file_io": io}),),
        "findings": (Finding(symptom="io", evidence={"operation": "read"}, **loss),),
    }
    assert ("to faster storage" in summary_text(assessment.model_copy(update=changes))) == helps


def test_a_dropped_finding_takes_its_advice_with_it():
    assessment = series(4, subject=Subject(code="GROMACS"))
    assert "-dlb" in summary_text(assessment)
    assert "-dlb" not in summary_text(assessment, f"# Drop {assessment.findings[0].id}\n")


def site_with(tmp_path, text):
    (tmp_path / "codes").mkdir()
    (tmp_path / "codes/ours.yaml").write_text(text)
    return Branding(templates=tmp_path)


def test_a_site_adds_switches_to_a_known_code(tmp_path):
    own = (
        "name: Gromacs\nswitches:\n- {symptoms: [imbalance], advice: 'Use `<b>` {{7*7}}.', reference: wiki}\n"
    )
    assessment = metrics.assess([run(4, provenance={"program": "gmx"})])
    html = render_html(assessment, branding=site_with(tmp_path, own))

    assert html.index("Use <code>&lt;b&gt;</code> {{7*7}}.") < html.index("-dlb")
    assert "Source: wiki" in html


@pytest.mark.parametrize(
    ("switch", "problem"),
    [
        ("{symptoms: [imbalanse], advice: a, reference: b}", "`imbalanse` is not a symptom"),
        ("{symptoms: [io], advice: a}", "reference"),
        ("{advice: a, reference: b}", "needs `symptoms`"),
        ("{symptoms: [io], functions: '(', advice: a, reference: b}", "regular expression"),
    ],
)
def test_a_faulty_file_of_switches_is_named(tmp_path, switch, problem):
    with pytest.raises(InputError, match=f"(?s)ours.yaml.*{problem}"):
        summary_text(series(4), branding=site_with(tmp_path, f"name: ours\nswitches:\n- {switch}\n"))


def on_gpus(gpus, seconds, *, ranks=None, busy=0.9):
    """The hosts do little but wait for their kernels."""
    ranks = ranks or gpus
    devices = tuple(Device(name=str(index), kernel_s=busy * seconds) for index in range(gpus))
    return made({"main/solve": [1] * ranks, "main/cudaMemcpy": [seconds - 1] * ranks}, devices=devices)


@pytest.mark.parametrize("ranks", [None, 1])
def test_a_series_on_gpus_is_judged_by_speed_up_for_each_gpu(ranks):
    runs = [on_gpus(gpus, seconds, ranks=ranks) for gpus, seconds in ((1, 7200), (2, 4000), (4, 3000))]
    assessment = metrics.assess(runs, provenance={"question": "How many GPUs should I ask for?"})
    text = summary_text(assessment)

    assert [each.efficiency for each in assessment.recommendation.options] == pytest.approx([1, 0.9, 0.6])
    assert re.search("Use [^.]*2 GPUs.*costs 2.22 GPU-hours.*4 GPUs.* at 1.5 times the price", text)
    assert "--gpus=2" in text
    assert "For the consultant" not in text
    assert "GPU-hours" in Page(render_html(assessment)).text.partition("Time and cost of each size")[2]


def test_cores_that_do_not_speed_up_one_gpu_are_not_recommended():
    runs = [on_gpus(1, seconds, ranks=ranks) for ranks, seconds in ((1, 150), (2, 101), (4, 100))]
    assert metrics.assess(runs).recommendation.point == "2x1"


@pytest.mark.parametrize(
    ("busy", "advice"), [(0.4, "More cores may keep the GPU busier"), (0.01, "Try this job without a GPU")]
)
def test_a_series_on_one_gpu_claims_no_more_than_it_shows(busy, advice):
    runs = [on_gpus(1, seconds, ranks=ranks, busy=busy) for ranks, seconds in ((1, 150), (2, 100))]
    text = Page(render_html(metrics.assess(runs))).text
    assert advice in text
    assert "100% efficiency" not in text


def test_a_job_that_hardly_uses_its_gpu_is_told_so():
    def said(profile):
        return summary_text(metrics.assess([profile]))

    assert "Kernels run for only 2% of the run" in said(on_gpus(1, 100, busy=0.02))
    assert "should not ask" not in said(on_gpus(1, 100, busy=0.2))
    assert "Ask for no GPU" in said(mpi_run([5], tool="builtin", context={"gpus": 1}))
    assert "Ask for no GPU" not in said(mpi_run([5], tool="scorep", context={"gpus": 1}))


def test_a_gpu_that_was_not_measured_is_not_called_unused():
    missed = mpi_run([5], tool="builtin", context={"gpus": 1})
    missed = replace(missed, notices=(Notice(code="devices_missed", message="CUPTI was not found"),))
    left_alone = replace(on_gpus(1, 100), devices=(), tool="builtin", context=missed.context)
    for profile in (missed, left_alone):
        assert "no GPU" not in summary_text(metrics.assess([profile]))
