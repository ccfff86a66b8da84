import html
import re

import pytest

from popassess.app.portal.new_studies import TEMPLATES
from popassess.experiments.config.site import Site
from popassess.experiments.config.study import load_study
from popassess.experiments.planning.costs import cost_rows
from popassess.experiments.planning.plan import make_plan

pytestmark = pytest.mark.slow  # the editor imports Prefect


def typed_in(answer):
    return html.unescape(re.search(r"<textarea[^>]*>\n(.*)</textarea>", answer.text, re.DOTALL)[1])


@pytest.mark.parametrize("template", TEMPLATES)
def test_each_template_has_a_plan_also_with_its_optional_lines(ada, tmp_path, template):
    text = typed_in(ada.get("/studies/new", params={"template": template}))
    text = re.sub(r"(?m)^# (?=[a-z_]+: )", "", text).replace("/projects/my-code", str(tmp_path))
    (tmp_path / "study.yaml").write_text(text + "analysis: job\n")
    plan = make_plan(load_study(tmp_path / "study.yaml"), Site(scheduler="slurm", cores_per_node=4))
    rows = cost_rows(plan)
    assert sum(row.core_hours for row in rows) == pytest.approx(plan.core_hours)
    assert sum(row.profiled_runs + row.baseline_runs for row in rows[:-1]) == len(plan.runs)


def test_files_are_left_to_the_cluster_and_the_text_outlasts_a_missing_server(ada):
    text = "\ncode: x\ncommand: ./x\npoints: [1]\nbuild: {command: make, source: /only/on/the/cluster}\n"
    answer = ada.submit("/studies/new", text=text.replace("\n", "\r\n"))
    assert (answer.status_code, typed_in(answer)) == (503, text)
    assert "No Prefect server is set" in answer.text
