from xml.etree import ElementTree

import pytest

from popassess.reports.charts.canvas import Panel, to_svg


def test_marks_stay_on_their_curve_and_bars_of_one_colour_are_one_path():
    def draw(axes):
        axes.bar([1, 2, 3], [1, 2, 3], color="#111111")
        axes.plot([1, 3], [2, 1], "s-", color="#222222", markerfacecolor="#333333")
        axes.set_ylabel("1.23456 s")

    chart = ElementTree.fromstring(to_svg(Panel(draw)))

    def corners(look, colour):
        path = chart.find(f"{{*}}path[@{look}='{colour}']").get("d")
        numbers = [float(word) for word in path.split() if not word.isalpha()]
        return [complex(x, y) for x, y in zip(numbers[::2], numbers[1::2], strict=True)]

    assert len(corners("fill", "#111111")) == 12
    marks = corners("fill", "#333333")
    assert [sum(marks[:4]) / 4, sum(marks[4:]) / 4] == pytest.approx(corners("stroke", "#222222"), abs=0.02)
    assert [text.text for text in chart.iterfind("{*}text[@transform]")] == ["1.23456 s"]
