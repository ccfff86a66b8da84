"""Source lines reach a report only from a folder that was handed over for it."""

import pytest

from popassess.core.assessment import Assessment
from popassess.reports import render_html
from popassess.service.source_lines import with_source_lines
from tests.helpers.cli import refused, run  # noqa: F401 (a fixture)
from tests.helpers.paths import RECORDED
from tests.helpers.reports import Page, html_for_pdf, series  # noqa: F401 (a fixture)

CODE = "void compute_flux(void)\n{\n" + "".join(f"\tstep({n} < m);\n" for n in range(3, 30))


def quoted(folder, **changes):
    assessment = series(4)
    finding = assessment.findings[0].model_copy(update={"file": "/build/src/flux.c", "line": 18} | changes)
    return with_source_lines(assessment.model_copy(update={"findings": (finding,)}), folder)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "code/src").mkdir(parents=True)
    (tmp_path / "code/src/flux.c").write_text(CODE)
    return tmp_path / "code"


def test_the_lines_around_a_finding_are_printed_as_text(folder):
    (folder / "flux.c").write_text(CODE.replace("step", "other"))
    assessment = quoted(folder)
    source = assessment.findings[0].source
    assert (source.first_line, source.lines) == (15, tuple(f"step({n} < m);" for n in range(15, 22)))
    assert '<code class="hot"><i>18</i>step(18 &lt; m);</code>' in render_html(assessment)
    elsewhere = f"# Finding {assessment.findings[0].id}\nWhere: flux.c:28"
    assert "step(" not in Page(render_html(assessment, elsewhere)).text


@pytest.mark.parametrize(
    "named", ["{outside}", "../private.c", "link.c", "keys.txt", ".git/a.c", "a\0.c", ""]
)
def test_a_profile_cannot_choose_a_file_that_is_not_source_in_the_folder(folder, named):
    outside = folder.parent / "private.c"
    (folder / ".git").mkdir()
    for file in (outside, folder / "keys.txt", folder / ".git/a.c"):
        file.write_text(CODE)
    (folder / "link.c").symlink_to(outside)
    assessment = quoted(folder, file=named.format(outside=outside))
    assert assessment.findings[0].source is None
    assert assessment.warnings[-1].code == "source_not_found"


@pytest.mark.parametrize("changes", [{"region": "another"}, {"line": 30}])
def test_another_file_of_the_same_name_is_not_quoted(folder, changes):
    assert quoted(folder, **changes).findings[0].source is None


@pytest.mark.parametrize("name", ["compute_flux_", "__mesh_MOD_compute_flux", "Mesh::compute_flux<3>(int)"])
def test_a_function_is_recognised_by_its_name_in_the_source(folder, name):
    assert quoted(folder, region=name).findings[0].source


def test_a_password_in_the_source_is_masked(folder):
    (folder / "src/flux.c").write_text(CODE.replace("step(17 < m)", 'system("get --password=hunter2")'))
    assert "hunter2" not in quoted(folder).to_json()


@pytest.mark.usefixtures("html_for_pdf")
def test_nothing_is_quoted_unless_the_user_asks_and_the_site_allows(run, tmp_path):  # noqa: F811
    analyse = ["analyse", RECORDED / "imbalance/4x1/profile.cubex", "--out", tmp_path / "out"]
    asked = [*analyse, "--quote-source", RECORDED / "programs"]
    assert run(*analyse)[0] == 0
    assert Assessment.load(tmp_path / "out").findings[0].source is None
    assert run(*asked)[0] == 0
    assert "compute_flux" in "".join(Assessment.load(tmp_path / "out").findings[0].source.lines)
    (tmp_path / "site.yaml").write_text("source_lines: false")
    assert refused(run(*asked, "--site", tmp_path / "site.yaml"), "does not allow source lines")
    assert refused(run(*analyse, "--quote-source", tmp_path / "none"), "is not a folder")
