"""What page one and the findings say."""

import re
import subprocess
import sys

import pytest

from popassess import metrics
from popassess.core.diagnosis import Finding
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.core.settings import Branding
from popassess.reports import summary_text
from popassess.reports.facts import Facts
from popassess.reports.findings import word
from popassess.reports.templating import templates
from tests.helpers.paths import ROOT
from tests.helpers.reports import recorded, run, series

FINDINGS = ROOT / "report_templates/findings"
SYMPTOMS = sorted(file.stem for file in FINDINGS.glob("*.html"))


def test_page_one_gives_the_verdict_the_size_and_the_first_action():
    text = summary_text(recorded("imbalance"))
    assert text.startswith("On 8 cores, solver runs at 62% efficiency and loses the other 38%")
    assert "Use 2 cores on 1 node, the largest measured size that keeps 80% efficiency." in text
    assert "A run then takes 2.36 s" in text
    assert "1. Some MPI ranks have more work than others in compute_flux (gain: up to 0.0" in text
    assert "strong scaling" in text


def test_a_healthy_code_is_told_so():
    text = summary_text(series(1, 2, 4, skew=0))
    assert text.startswith("solver is healthy: it runs at 100% efficiency on 4 cores.")
    assert "You can use 4 cores" in text
    assert "start with compute_flux, which takes 80%" in text


def test_an_efficiency_above_the_ideal_is_questioned():
    assessment = metrics.assess([run(2, skew=0), run(4, skew=0, slower=0.8)])
    assert "scales better than ideally, at 119% efficiency" in summary_text(assessment)


def test_one_core_is_not_called_healthy():
    assert "says nothing about how it scales" in summary_text(series(1))


def test_no_verdict_is_given_without_an_efficiency():
    text = summary_text(metrics.assess([run(4, gaps={Quantity.RUNTIME: "needs the elapsed time"})]))
    assert text.startswith("These data do not show how well the program uses its cores.")
    assert "healthy" not in text


def test_no_size_is_praised_when_none_keeps_the_threshold():
    assert "Use 4 cores for now, the smallest size measured" in summary_text(series(4, 8, skew=3))


def test_weak_scaling_is_not_worded_as_a_speed_up():
    text = summary_text(recorded("weak", scaling="weak"))
    assert "with 8 times the work" in text
    assert "as fast" not in text


def test_a_doubtful_size_carries_no_advice():
    assessment = series(2, 4, 8, skew=0)
    doubted = assessment.points[-1].model_copy(update={"doubts": ("lost_work",)})
    text = summary_text(assessment.model_copy(update={"points": (*assessment.points[:2], doubted)}))
    assert "efficiency on 4 cores" in text
    assert "The figures for 8 cores are in doubt" in text


def test_variants_missing_points_and_overhead_reach_page_one():
    assessment = metrics.assess([run(4, skew=0, variant="gcc"), run(4, skew=0, slower=0.75, variant="icx")])
    missing = Notice(code="missing_points", message="No run succeeded at 8x1.")
    slowed = assessment.points[0].model_copy(update={"overhead": 0.12})
    text = summary_text(assessment.model_copy(update={"points": (slowed,), "warnings": (missing,)}))
    assert "Of 2 variants, icx is the fastest on 4 cores; gcc takes 25% longer." in text
    assert "No run succeeded at 8x1." in text
    assert "slowed the program by up to 12%" in text


def test_a_warning_that_every_run_shares_is_given_once():
    warnings = [Notice(code="few", message=f"runs/{ranks}: only {ranks}0 samples.") for ranks in (2, 4)]
    (caveat,) = Facts(series(2, 4).model_copy(update={"warnings": warnings})).warnings
    assert caveat.message == "only 40 samples."
    assert ([point.ranks for point in caveat.points], [point.ranks for point in caveat.similar]) == ([4], [2])


def with_shared_parts(name):
    source = (FINDINGS / name).read_text()
    return source + "".join(map(with_shared_parts, re.findall(r"shared/[\w-]+\.html", source)))


@pytest.fixture(scope="module")
def say():
    assessment = series(2, 4)
    with templates(Branding()) as environment:

        def worded(symptom, region, evidence):
            fixed = {"id": "x", "metric": "load_balance", "loss_s": 1, "share": 0.1, "core_hours": 1}
            finding = Finding(symptom=symptom, region=region, evidence=evidence, **fixed)
            return word(finding, assessment, environment)

        yield worded


@pytest.mark.parametrize("symptom", [*SYMPTOMS, "from_a_later_release"])
def test_every_symptom_is_worded_with_any_of_its_evidence(say, symptom):
    source = with_shared_parts(f"{symptom if symptom in SYMPTOMS else 'general'}.html")
    names = ("call", "host", "device", "kernel", "pattern", "waiting_in", "file", "doubt")
    evidence = {
        key: "<n>" if key in names else 0.75 for key in re.findall(r"seen\.(\w+)", source) if key != "get"
    }
    for region, seen in [(None, {}), ("<r>", evidence), *((None, {key: evidence[key]}) for key in evidence)]:
        worded = say(symptom, region, seen)
        assert worded.cause.endswith(".")
        assert worded.action.endswith(".")
        assert not re.search("None|<r>|<n>| [.,]", worded.title + worded.evidence + worded.action)


def test_every_documented_symptom_has_its_own_wording():
    table = (ROOT / "docs/diagnosis.md").read_text().partition("| Symptom |")[2].partition("\n\n")[0]
    documented = {
        name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)`", row.split("|")[1])
    }
    assert documented == set(SYMPTOMS) - {"general"}


def test_a_region_with_a_small_part_of_the_loss_is_not_blamed_for_all_of_it(say):
    assert say("imbalance", "f", {"region_s": 0.9}).title.endswith("others in <code>f</code>")
    assert say("imbalance", "f", {"region_s": 0.2}).title.endswith("others, above all in <code>f</code>")


def test_the_work_before_a_call_is_not_said_to_be_inside_its_caller(say):
    name, words = "f (work before MPI_Wait)", "code leading up to <code>MPI_Wait</code> in <code>f</code>"
    assert say("imbalance", name, {}).title.endswith(f"others in the {words}")
    assert f"The {words} accounts for" in say("computation_growth", name, {"region_s": 1}).evidence
    assert say("latency", name, {}).title == "Many small messages in <code>f</code> cost time"
    assert "start with the code leading up to MPI_Wait in f," in summary_text(series(2, skew=0, hot=name))


def test_one_rank_is_not_told_to_trace_its_communication():
    finding = series(2, 1024).findings[0]
    assert finding.symptom == "communication"
    with templates(Branding()) as environment:
        assert "Record a trace" in word(finding, series(2), environment).action
        assert "Measure on the number of ranks" in word(finding, series(1), environment).action


def test_threads_that_the_profiler_did_not_see_are_suspected_first():
    assessment = metrics.assess([run(2, skew=0), run(4, skew=0, slower=2)], scaling="strong")
    first, last = assessment.points
    unseen = last.model_copy(update={"threads": 2, "metrics": {}})
    advice = "Measure the threads with popassess record, Score-P or VTune"
    assert advice not in summary_text(assessment)
    assert advice in summary_text(
        assessment.model_copy(update={"points": (first, unseen), "recommendation": None})
    )


@pytest.mark.slow
def test_the_summary_does_not_load_the_pdf_library():
    script = (
        "import sys; from popassess.reports import summary_text; from tests.helpers.reports import series;"
        "summary_text(series(4)); print({'weasyprint'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "set()\n"
