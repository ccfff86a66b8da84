"""Every name that the manual of 0.1.0 shows still works. Add to these lists, and never take from them."""

import pkgutil
from importlib import import_module

import pytest
import typer
import yaml

from popassess import reports
from popassess.app.cli import app
from popassess.app.portal import Settings, create_app
from popassess.core.settings import Branding
from popassess.experiments.config.site import Site
from popassess.experiments.config.study import Study
from popassess.metrics.comparison import compare
from tests.helpers.manual import PRINTED, run_example  # noqa: F401 (a fixture)
from tests.helpers.paths import ROOT
from tests.helpers.reports import html_for_pdf, recorded  # noqa: F401 (a fixture)

OPTIONS = {
    "analyse": """--out --scaling --focus --model --reference --ranks --threads --opt-report
        --code --code-version --machine --case --site""",
    "approve": "--signer",
    "cancel": "",
    "compare": """--by --code --code-version --machine --case --threshold
        --fail-on-regression --format --out --site""",
    "demo": "--out",
    "doctor": "--site",
    "export": "--out --code --code-version --machine --case",
    "history": """--code --code-version --machine --case --state --search --since --before
        --sort --limit --trend --format""",
    "import": "",
    "init": "",
    "metrics": "--scaling --focus --model --reference --ranks --threads --opt-report --format",
    "plan": "--site --out --scripts --no-scripts",
    "report": "--site --acknowledge",
    "run": "--out --site",
    "send": "--to --approve --signer --resend-uncertain",
    "serve": "--site --host --port --prefect-port",
    "staff": "--full-name --proxy",
    "status": "--format",
}
# Beside those in the examples.
PYTHON_NAMES = """
core.profile:Profile core.kind:Kind core.errors:ProfileError profiles.readers
experiments.profilers.base:Profiler experiments.schedulers.base:Scheduler
experiments.schedulers.base:RejectedError experiments.schedulers.base:LimitError
experiments.schedulers.base:UnreachableError
"""
FLOWS = {
    "study.assess_study": ("assess-study", "study site out"),
    "service.analyse_profiles": ("analyse-profiles", "paths subject analysis out"),
    "service.compare_assessments": ("compare", "old new threshold out"),
    "regression.check_regressions": ("check-regressions", "studies notify threshold"),
    "service.tend": ("tend", ""),
}
# Mail and bookmarks hold these.
ROUTES = {
    "get": """/ /login /compare /compare/series /compare/ticked /comparison /comparison/trend.svg
        /comparison.pdf /runs /runs/{run_id} /assessments/{key} /assessments/{key}/report.html
        /assessments/{key}/report.pdf /assessments/{key}/assessment.json
        /assessments/{key}/approvals/{approval_id}.pdf /assessments/{key}/notes""",
    "post": """/login /logout /runs /runs/{run_id}/cancel /assessments/{key}/notes /assessments/{key}/approve
        /assessments/{key}/retry /assessments/{key}/deliveries/{delivery_id}/drop
        /assessments/{key}/deliveries/{delivery_id}/confirm""",
}
SHARED_KEYS = """
partition account qos constraint reservation memory exclusive pinning sbatch_options srun_options
mpiexec_options modules setup environment container budget_core_hours
"""
STUDY_KEYS = """
code version case command points scaling repeats baselines baseline_command time_limit profiler scorep
vtune aps nsys inputs stdin success_pattern success_file variables build variants sweep focus model
reference optimisation_reports question recipients analysis analysis_time_limit
"""
SITE_KEYS = """
machine scheduler cores_per_node oversubscribe launcher mpi_plugin mpicc mpiexec max_queued retries
poll_interval file_delay patience thresholds branding
"""
PROFILER_OPTIONS = {
    "scorep": "mode trace filter exclude include counters total_memory instrumenter_flags",
    "vtune": "collect sampling ranks trace_mpi knobs flags",
    "aps": "flags",
    "nsys": "trace mpi_impl flags",
}
SECTIONS = """
setup structure scaling variants pop ledger findings hot_spots node_level accelerators communication
timeline forecast conclusions trust glossary reproduce
"""
COMPARISON_SECTIONS = "front runtime regions factors pop trend machines sides findings trust"
SYMPTOMS = """
imbalance slow_node serialisation latency bandwidth transfer communication replicated_work memory_bound
frequency computation_growth serial_region thread_imbalance locks openmp_overhead io io_metadata
other_runtime offload device_transfer device_imbalance device_idle call_overhead mpi_unsplit unattributed
"""
SECTION_VARIABLES = "assessment largest reference findings facts sizes tables figures branding"
FINDING_VARIABLES = "finding seen region metric point reference"


@pytest.mark.slow
@pytest.mark.usefixtures("html_for_pdf")
@pytest.mark.parametrize("page", ["assessment-json", "commands", "history", "report"])
def test_python_examples(page, run_example):  # noqa: F811
    assert PRINTED[page] in run_example((ROOT / f"tests/data/version-1/manual/{page}.py").read_text())


@pytest.mark.parametrize("name", PYTHON_NAMES.split())
def test_python_names(name):
    assert pkgutil.resolve_name(f"popassess.{name}")


@pytest.mark.slow
@pytest.mark.usefixtures("html_for_pdf")
def test_the_writers_give_their_files_and_notices(tmp_path):
    old, new = recorded("regression/v1-4x1"), recorded("regression/v2-4x1")
    rendered = reports.write_comparison(compare(old, new), tmp_path, notes=("", "# Summary\nSlower."))
    assert (rendered.pdf, rendered.html) == (tmp_path / "comparison.pdf", tmp_path / "comparison.html")
    assert not rendered.notices


@pytest.mark.parametrize("command", OPTIONS)
def test_commands_and_options(command):
    parameters = typer.main.get_command(app).commands[command].params
    assert set(OPTIONS[command].split()) <= {
        name for each in parameters for name in each.opts + each.secondary_opts
    }


@pytest.mark.slow
def test_flows_keep_their_entry_points_names_and_parameters():
    deployments = yaml.safe_load((ROOT / "deployments/prefect.yaml").read_text())["deployments"]
    for entry_point, (name, parameters) in FLOWS.items():
        assert f"popassess.flows.{entry_point}" in {each["entrypoint"] for each in deployments}
        module, function = entry_point.split(".")
        flow = getattr(import_module(f"popassess.flows.{module}"), function)
        assert flow.name == name
        assert set(parameters.split()) <= flow.parameters.properties.keys()


def test_the_portals_routes(tmp_path, monkeypatch):
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path))
    portal = create_app(Settings.from_environment())
    with portal.state.history:
        served = {(method, path) for path, methods in portal.openapi()["paths"].items() for method in methods}
    assert {(method, path) for method, paths in ROUTES.items() for path in paths.split()} <= served


def test_study_and_site_keys():
    assert set(f"{SHARED_KEYS} {STUDY_KEYS}".split()) <= Study.model_fields.keys()
    assert set(f"{SHARED_KEYS} {SITE_KEYS}".split()) <= Site.model_fields.keys()
    for profiler, keys in PROFILER_OPTIONS.items():
        assert set(keys.split()) <= Study.model_fields[profiler].annotation.model_fields.keys()


def test_every_template_can_still_be_included():
    names = {
        *(f"{name}.html" for name in ("report", "comparison", "page", "front", "verdict")),
        *(f"mail/{name}.txt" for name in ("subject", "body")),
        *(f"sections/{name}.html" for name in SECTIONS.split()),
        *(f"comparison/{name}.html" for name in COMPARISON_SECTIONS.split()),
        *(f"findings/{name}.html" for name in SYMPTOMS.split()),
    }
    assert {name for name in names if not (ROOT / "report_templates" / name).is_file()} == set()


@pytest.mark.slow
def test_a_sites_templates_are_used_and_see_their_variables(tmp_path):
    def using(variables):
        """A variable that is missing raises an error when it is printed."""
        return "".join(
            f"{{% if {name} is undefined %}}{{{{ {name} }}}}{{% endif %}}" for name in variables.split()
        )

    own = {
        f"sections/{name}.html": f'{{% set title = "Own" %}}{using(SECTION_VARIABLES)}MARK'
        f'{{% include "default/sections/{name}.html" %}}'
        for name in SECTIONS.split()
    }
    own["findings/imbalance.html"] = using(FINDING_VARIABLES) + "".join(
        f'{{% set {part} = "MARK" %}}' for part in ("title", "evidence", "cause", "action")
    )
    own["site.css"] = "/* MARK */"
    for name, text in own.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text.replace("MARK", f"[own {name}]"))

    html = reports.render_html(recorded("imbalance"), branding=Branding(templates=tmp_path))

    assert [name for name in own if f"[own {name}]" not in html] == []
