"""A chart is read against its axes, so the tests read its SVG in that way."""

import math
import re
from itertools import pairwise
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ImageFont

from popassess.metrics import assess
from popassess.reports.charts import axes, series
from popassess.reports.charts.bars import Layer, stacked
from popassess.reports.charts.call_tree import call_tree
from popassess.reports.charts.canvas import WIDTH, Panel, to_svg
from popassess.reports.charts.marks import SQUARE, Line, Note
from popassess.reports.charts.svg import FONT_SIZE, text_width
from popassess.reports.sizes import Sizes
from tests.helpers.made_profiles import made, mpi_run


def chart_of(*panels):
    return ElementTree.fromstring(to_svg(*panels))


def corners(chart, **look):
    """Of the first path that looks so. The legend's comes last."""
    path = chart.find("{*}path" + "".join(f"[@{name}='{value}']" for name, value in look.items()))
    return [(float(x), float(y)) for x, y in re.findall(r"[ML](\S+) ([-\d.]+)", path.get("d"))]


def labels(chart, anchor):
    """Where the middle of each label's height is, by its text."""
    return {
        text.text: (float(text.get("x")), float(text.get("y")) - 0.36 * FONT_SIZE)
        for text in chart.iterfind(f"{{*}}text[@text-anchor='{anchor}']")
    }


@pytest.mark.parametrize(("low", "high"), [(1, 4), (2, 50), (0.01, 1000)])
def test_a_point_and_its_marker_stand_at_the_labels_of_their_values(low, high):
    curve = Line([[(4, low), (64, high)]], "#222222", marker=SQUARE)
    x = axes.job_sizes({4: "small", 16: "middle", 64: "large"}, "")
    chart = chart_of(Panel(x, axes.amounts([low, high], ""), [curve]))
    below, beside = labels(chart, "middle"), labels(chart, "end")

    wanted = [below["small"][0], beside[f"{low:,}"][1], below["large"][0], beside[f"{high:,}"][1]]
    assert [
        each for point in corners(chart, fill="none", stroke="#222222") for each in point
    ] == pytest.approx(wanted, abs=0.02)
    first_marker = corners(chart, fill="#222222")[:4]
    assert [sum(each) / 4 for each in zip(*first_marker, strict=True)] == pytest.approx(wanted[:2], abs=0.02)
    assert below["middle"][0] == pytest.approx((wanted[0] + wanted[2]) / 2, abs=0.02)
    assert wanted[0] < wanted[2]
    assert wanted[1] > wanted[3]  # SVG counts downwards


def test_parts_are_stacked_from_zero_to_both_sides():
    layers = [Layer("a", "#111111", [20]), Layer("b", "#222222", [-10]), Layer("c", "#333333", [30])]
    chart = chart_of(stacked(["8"], layers, ("", "")))
    at = {label: x for label, (x, _) in labels(chart, "middle").items()}
    for layer, ends in zip(layers, [("0", "20"), ("−10", "0"), ("20", "50")], strict=True):
        edges = sorted({x for x, _ in corners(chart, fill=layer.colour)})
        assert edges == pytest.approx([at[end] for end in ends], abs=0.02)


@settings(max_examples=100, derandomize=True)
@given(st.lists(st.floats(1e-9, 1e12) | st.just(0.0), min_size=1, max_size=3))
def test_an_axis_holds_its_values_and_has_true_labels(values):
    axis = axes.amounts(values, "")
    assert all(0 <= axis.share(value) <= 1 for value in values)
    assert len(axis.ticks) >= 2
    for tick, label in axis.ticks.items():
        assert math.isclose(float(label.replace(",", "").replace("−", "-")), tick)
        assert -1e-6 <= axis.share(tick) <= 1 + 1e-6


def test_ranks_have_no_halves():
    assert list(axes.numbered(-0.6, 1.6, "Rank").ticks.values()) == ["0", "1"]


def test_labels_that_would_touch_are_thinned_out_or_turned():
    names = [f"version {number}" for number in range(25)]
    y = axes.linear(0, 1)
    thinned = labels(chart_of(Panel(axes.columns(names), y, [])), "middle")
    assert "version 24" in thinned
    assert len(thinned) > 5
    for (name, (x, _)), (_, (next_x, _)) in pairwise(thinned.items()):
        assert next_x - x > text_width(name)
    whole = axes.Axis(-1, 25, dict(enumerate(names)), keep_all=True)
    assert [text.text for text in chart_of(Panel(whole, y, [])).iterfind("{*}text[@transform]")] == names


def test_a_long_legend_goes_on_in_a_further_line():
    layers = [Layer(f"The part with number {number}", "#111111", [1]) for number in range(9)]
    texts = [text for text in chart_of(stacked(["8"], layers, ("", ""))) if "The part" in (text.text or "")]
    assert len(texts) == 9
    assert len({text.get("y") for text in texts}) == 3
    assert all(float(text.get("x")) + text_width(text.text) < WIDTH for text in texts)


def extents(chart):
    """The left and right end of each level text in the wider of the two fonts, by its height."""
    for text in chart.iterfind("{*}text"):
        if not text.get("transform"):
            font = ImageFont.truetype("DejaVuSans-Bold" if text.get("font-weight") else "DejaVuSans", 100)
            width = font.getlength(text.text) / 100 * float(text.get("font-size", FONT_SIZE))
            left = float(text.get("x")) - width * {"middle": 0.5, "end": 1}.get(text.get("text-anchor"), 0)
            yield text.get("y"), left, left + width, text.text


def titled(title, ticks=("1", "2")):
    return Panel(axes.columns(ticks, margin=0.1), axes.linear(0, 1), [], title)


def unknown_sizes():
    sources = (f"case{number}/{'long_folder/' * 12}profile.cubex" for number in range(2))
    assessment = assess([mpi_run([5], 10, shape_known=False, source=source) for source in sources])
    return [series.activities(assessment, Sizes(assessment))]


def wide_names():
    names = ("MPI_WAITALL_WRAPPER" * 5, "cudaMemcpy", "mmm_www" * 9, "other")
    profile = made({f"main/{name}": [time] for name, time in zip(names, (50, 10, 9, 8), strict=True)})
    return [call_tree(assess([profile]).points[0], {})]


@pytest.mark.parametrize(
    "panels",
    [
        lambda: [titled("Time in " + "WORK_ON_MESH_" * 3), titled("Device orchestration efficiency" * 2)],
        lambda: [titled("", ["1×1 (2 nodes, 2 GPUs, vtune)†", "4×2 (2 nodes, 2 GPUs, vtune)†"])] * 2,
        lambda: [Panel(axes.Axis(0, 1), axes.rows(["<…> + <…>"]), [Note((1, 0), "+1,655,216 s")])],
        lambda: [stacked(["8"], [Layer("", "#111111", [v]) for v in (3.1e-4, 3.1e-4, 4e-3)], ("", ""))],
        unknown_sizes,
        wide_names,
    ],
)
def test_no_text_is_cut_off_or_runs_into_another(panels):
    texts = sorted(extents(chart_of(*panels())))
    assert [words for _, left, right, words in texts if left < -0.5 or right > WIDTH + 0.5] == []
    assert [(a[3], b[3]) for a, b in pairwise(texts) if a[0] == b[0] and a[2] > b[1] + 0.5] == []
