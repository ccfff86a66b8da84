"""The rendered report and its folder."""

import csv
import errno
import http.server
import re
import subprocess
import sys
import threading
from datetime import UTC, datetime
from xml.etree import ElementTree

import pypdf
import pytest

from popassess import metrics, profiles
from popassess.core.approval import Approval
from popassess.core.device import Device, Kernel
from popassess.core.errors import InputError, PopassessError
from popassess.core.node_level import HotLine, HotPath, Indicator, LoopRemark, NodeLevel
from popassess.core.replay import Timeline
from popassess.core.settings import Branding, Subject
from popassess.reports import check_notes, output, render_html, write_report
from popassess.reports.charts import canvas, ranks
from popassess.reports.charts import series as charts
from popassess.reports.sizes import Sizes
from tests.helpers.paths import PUBLIC, ROOT, needs_public
from tests.helpers.reports import HOSTILE, LONG_NAME, Page, recorded, run, series

pytestmark = pytest.mark.slow
NOTES = "# Conclusions\nRebalance *first*.\n# Internal\nSECRET\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "notes.md").write_text(NOTES)
    assert write_report(recorded("imbalance"), folder).notices == ()
    return folder


def pages(file):
    return [" ".join(page.extract_text().split()) for page in pypdf.PdfReader(file).pages]


def test_the_pdf_has_its_summary_on_one_page_and_furniture_on_all(folder):
    texts = pages(folder / "report.pdf")
    assert "What to change first" in texts[0]
    assert "no consultant has approved" in texts[0]
    for number, text in enumerate(texts, 1):
        assert f"Page {number} of {len(texts)}" in text
        assert "DRAFT" in text
        assert "solver 1.0" in text


def test_no_page_but_the_last_is_half_empty(folder):
    for page in pypdf.PdfReader(folder / "report.pdf").pages[1:-1]:
        height = float(page.mediabox.height)
        assert min(y for y in text_heights(page) if y > 0.06 * height) < 0.45 * height  # above the footer


def text_heights(page):
    heights = []

    def visit(text, matrix, text_matrix, *_):
        if text.strip():
            heights.append(text_matrix[5] * matrix[3] + matrix[5])

    page.extract_text(visitor_text=visit)
    return heights


def test_the_contents_and_the_bookmarks_agree(folder):
    reader = pypdf.PdfReader(folder / "report.pdf")
    marks = [mark for mark in reader.outline if not isinstance(mark, list) and mark.title[0].isdigit()]
    assert len(marks) > 10
    layout = "\n".join(page.extract_text(extraction_mode="layout") for page in reader.pages[:2])
    for mark in marks:
        title = r"\s*".join(mark.title.split()[1:])
        assert re.search(rf"{title}\s+{reader.get_destination_page_number(mark) + 1}\b", layout), mark.title


def test_a_chart_that_an_earlier_finding_shows_is_pointed_to():
    assessment = series(4)
    without_path = assessment.findings[0].model_copy(update={"path": (), "evidence": {"max_s": 30}})
    page = Page(render_html(assessment.model_copy(update={"findings": (without_path,)})))
    assert "For the computation and MPI time of each rank, see the figure of finding 1." in page.text
    links = {values["href"] for _, values in page.tags if values.get("href", "").startswith("#")}
    assert links <= {f"#{values['id']}" for _, values in page.tags if "id" in values}


def test_a_finding_whose_evidence_was_drawn_already_points_to_it():
    assessment = series(4)
    (first,) = assessment.findings
    twice = assessment.model_copy(update={"findings": (first, first.model_copy(update={"id": "again"}))})
    before, _, second = Page(render_html(twice)).text.partition("Finding 2")
    assert "See also" not in before
    assert "See also the figure of finding 1." in second


def test_charts_are_vectors(folder):
    assert not any(page.images for page in pypdf.PdfReader(folder / "report.pdf").pages)
    assert "Ideal" in (folder / "figures/scaling.svg").read_text()


def test_the_csv_holds_the_exact_values(folder):
    rows = {row["Key"]: row for row in csv.DictReader((folder / "tables/efficiencies.csv").open())}
    assert float(rows["load_balance"]["4x1"]) == recorded("imbalance").points[2].value("load_balance")
    assert rows["transfer_efficiency"]["4x1"] == ""


def test_internal_remarks_are_in_the_notes_only(folder):
    assert [f.name for f in folder.rglob("*") if f.is_file() and b"SECRET" in f.read_bytes()] == ["notes.md"]
    text = " ".join(pages(folder / "report.pdf"))
    assert "Rebalance first" in text
    assert "SECRET" not in text


def test_rendering_again_gives_the_same_bytes_and_removes_only_stale_files(tmp_path):
    write_report(series(4), tmp_path)
    assert "imbalance:compute_flux" in (tmp_path / "notes.md").read_text()
    assert check_notes(series(4), tmp_path) == ()
    assert (tmp_path / "figures/finding_1.svg").exists()
    (tmp_path / "figures/mine.svg").touch()
    first = write_report(series(4, skew=0), tmp_path).pdf.read_bytes()
    assert write_report(series(4, skew=0), tmp_path).pdf.read_bytes() == first
    assert {file.name for file in (tmp_path / "figures").glob("*.svg")} == {
        "mine.svg",
        "ranks.svg",
        "call_tree.svg",
    }


def test_an_approved_report_is_signed_and_no_draft():
    html = render_html(
        series(1), approval=Approval(who="A. Consultant", when=datetime(2026, 3, 4, tzinfo=UTC))
    )
    assert "Approved by A. Consultant on 4 March 2026." in Page(html).text
    assert "DRAFT" not in html


def test_a_section_without_data_is_left_out():
    sections = Page(render_html(series(1))).sections
    assert sections == [
        "setup",
        "structure",
        "pop",
        "call_tree",
        "hot_spots",
        "trust",
        "glossary",
        "reproduce",
    ]


@pytest.mark.parametrize(
    ("runs", "model", "shown", "absent"),
    [
        ("halo/6x1-small", None, "Load balance", "OpenMP load balance"),
        ("hybrid/2x2", None, "OpenMP load balance", "Serial region efficiency"),
        ("hybrid/2x2", "additive", "Process load balance", "OpenMP load balance"),
        ("omp_amdahl/1x4", None, "Serial region efficiency", "MPI load balance"),
    ],
)
def test_the_table_follows_the_model(runs, model, shown, absent):
    assessment = recorded(runs, model=model)
    table = Page(re.search('<table class="pop.*?</table>', render_html(assessment), re.DOTALL)[0]).text
    key = next(row.key for row in assessment.tree if row.label == shown)
    assert f"{shown} {assessment.points[0].value(key) * 100:.1f}" in table
    assert absent not in table


def test_sampled_and_accelerated_runs_get_their_pages():
    node = NodeLevel(
        indicators=[Indicator(name="Memory bound", value=41.5, unit="%")],
        hot_lines=[HotLine(file="src/flux.c", line=33, time_s=2)],
        hot_paths=[HotPath(frames=("main", "step", "limiter"), time_s=3)],
    )
    devices = (Device(name="GPU 0", kernel_s=20, exposed_transfer_s=5, transfer_s=6, transfer_bytes=2e9),)
    profile = run(
        1, estimated=True, node_level=node, devices=devices, kernels=(Kernel(name="saxpy", time_s=20),)
    )
    loops = [
        LoopRemark(
            function="compute_flux", file="flux.c", line=line, vectorised=line > 30, reason="dependence"
        )
        for line in (21, 40)
    ]
    text = Page(render_html(metrics.assess([profile], loops=loops))).text
    for expected in (
        *("Memory bound 41.5%", "flux.c:33", "limiter from main › step", "Parallel efficiency 100.0*"),
        *(
            "computing for 20% of the runtime",
            "Device communication efficiency 80.0",
            "saxpy 20.0 s",
            "2.00 GB",
        ),
        "compute_flux 80.0% flux.c:21 dependence",
    ):
        assert expected in text
    assert "flux.c:40" not in text


def test_the_timeline_draws_each_stretch_once():
    trace = Timeline(duration_s=2, ranks=(0, 7), kinds=("useful", "mpi"), cells=("0011", "1001"))
    shapes = re.findall('<path d="([^"]*)" fill="#cc3311', canvas.to_svg(ranks.timeline(trace)))
    assert [shape.count("M") for shape in shapes] == [3, 1]  # the second is in the legend


def test_two_layouts_of_the_same_cores_are_not_joined():
    assessment = recorded("hybrid")
    panel = charts.metric_trend(assessment, Sizes(assessment), "global_efficiency")
    assert [point.cores for point in assessment.points] == [1, 4, 8, 8]
    assert [len(stretch) for stretch in panel.marks[1].stretches] == [3, 1]


def test_a_timeline_of_one_plain_block_is_not_drawn():
    assert ranks.timeline(Timeline(duration_s=2, ranks=(0,), kinds=("useful",), cells=("0000",))) is None


def test_names_stay_text_everywhere(tmp_path):
    name = f"={HOSTILE}"
    assessment = series(2, 4, hot=name, subject=Subject(code=name, case=name), variant=name)
    (tmp_path / "notes.md").write_text(f"# Summary\n{HOSTILE}\n# Add {HOSTILE}\nGain: {HOSTILE}")
    rendered = write_report(assessment, tmp_path, branding=Branding(organisation=name, contact=name))
    page = Page(rendered.html.read_text())
    assert "script" not in {tag for tag, _ in page.tags}
    assert all(source.startswith("data:") for source in page.sources)
    assert "<script>alert(1)</script> $\\frac{a$ {{7*7}}" in pages(rendered.pdf)[0]
    assert "\n\"'=<script>" in (tmp_path / "tables/hot_spots.csv").read_text()
    chart = canvas.to_svg(
        ranks.device_times(
            assessment.points[0].model_copy(update={"devices": [Device(name="<a>$x^$\x07&", kernel_s=1)]})
        )
    )
    assert "<a>$x^$ &" in ElementTree.fromstring(chart).itertext()


def test_nothing_leaves_the_page_with_thirty_sizes_and_long_names(tmp_path):
    subject = Subject(code="Strömungslöser 유체", case="epäjärjestelmällistyttämättömyydellänsäkään" * 4)
    sizes = [*range(1, 30), 100_000]
    rendered = write_report(series(*sizes, hot=LONG_NAME + "x" * 150, subject=subject), tmp_path)
    boxes = subprocess.check_output(["pdftotext", "-bbox", rendered.pdf, "-"], text=True)
    assert max(map(float, re.findall(r'xMax="([\d.]+)"', boxes))) < 546  # the right margin, in points
    assert ">유체<" in boxes
    page = Page(rendered.html.read_text())
    assert page.text.count("Load balance 100.0") == 1
    assert page.text.count("Continued.") == 2  # the tables keep every size
    assert "1, 2, 3, 4, … (24 more) …, 29 and 100,000 ranks" in page.text
    assert "The same split at 17 of the 30 sizes" in page.text
    assert max(float(re.search(r'height="([\d.]+)pt', svg)[1]) for svg in page.figures) < 360  # half a page


def test_a_site_sets_its_look_and_wording(tmp_path):
    (tmp_path / "sections").mkdir()
    (tmp_path / "sections/glossary.html").write_text(
        '{% set title = "Terms" %}Ask {{ branding.contact }}. {% include "default/sections/glossary.html" %}'
    )
    (tmp_path / "site.css").write_text("h1 { color: teal; }")
    (tmp_path / "logo.png").write_bytes(b"logo")
    branding = Branding(colour="#123456", contact="us", logo=tmp_path / "logo.png", templates=tmp_path)
    html = render_html(series(1), branding=branding)
    for expected in (
        "--brand: #123456",
        "color: teal",
        "data:image/png;base64,bG9nbw==",
        "Terms",
        "Ask us.",
        "Core-hour",
    ):
        assert expected in html


@pytest.mark.parametrize(
    ("template", "branding", "problem"),
    [
        ("{% if %}", {"templates": "."}, "front.html, line 1"),
        ("{{ no_such_name }}", {"templates": "."}, "no_such_name"),
        ("{{ 1 + 'a' }}", {"templates": "."}, "unsupported operand"),
        ("", {"templates": "absent"}, "does not exist"),
        ("", {"logo": "absent.png"}, "Cannot read the logo"),
        ("", {"logo": "front.html"}, "not a PNG"),
    ],
)
def test_bad_branding_is_one_clear_error(tmp_path, template, branding, problem):
    (tmp_path / "front.html").write_text(template)
    with pytest.raises(InputError, match=problem):
        render_html(series(1), branding=Branding(**{key: tmp_path / name for key, name in branding.items()}))


def test_rendering_fetches_nothing(tmp_path):
    asked = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    (tmp_path / "private.txt").write_text("private")
    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        html = (
            f'<link rel="attachment" href="{(tmp_path / "private.txt").as_uri()}">'
            f'<img src="http://127.0.0.1:{server.server_port}/logo.png">'
        )
        try:
            rendered = output.publish(output.Document(html, {}, {}), tmp_path, "report")
        finally:
            server.shutdown()
    assert asked == []
    assert not pypdf.PdfReader(rendered.pdf).attachments


def test_without_pango_the_html_is_written_and_the_packages_are_named(tmp_path):
    """The real WeasyPrint is imported, with a loader that finds no system library."""
    script = f"""
import cffi, pathlib
from popassess.reports import write_report
from tests.helpers.reports import series
def missing(self, name, *flags): raise OSError(f"cannot load library {{name}}")
cffi.FFI.dlopen = missing
rendered = write_report(series(1), pathlib.Path({str(tmp_path)!r}))
print(rendered.pdf, rendered.notices[0].message)
"""
    output.publish(output.Document("of older data", {}, {}), tmp_path, "report")
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert printed.startswith("None No PDF was written")
    assert "libpango-1.0-0" in printed
    assert "Hot spots" in (tmp_path / "report.html").read_text()
    assert not (tmp_path / "report.pdf").exists()


def test_a_full_disk_leaves_the_earlier_report_whole(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    earlier = output.publish(output.Document("earlier", {}, {}), tmp_path, "report").pdf.read_bytes()
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(PopassessError, match="No space left"):
        output.publish(output.Document("later", {}, {}), tmp_path, "report")
    assert (tmp_path / "report.pdf").read_bytes() == earlier


@needs_public
def test_the_vtune_series_marks_its_estimates_and_its_faulty_point():
    assessment = metrics.assess(map(profiles.read, profiles.find_runs([PUBLIC / "vtune/pagerank-scaling"])))
    text = Page(render_html(assessment)).text
    for expected in ("On 32 cores", "18.5*", "64†", "IPC scaling 100.0*", "Inside the node"):
        assert expected in text
