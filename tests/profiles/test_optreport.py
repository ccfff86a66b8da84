"""Intel's optimisation reports."""

import pytest

from popassess import profiles
from popassess.core.errors import ProfileError
from popassess.profiles.optreport import read_loops
from tests.support.vendors import CLASSIC_REPORT, ICX_REPORT, write


def test_each_main_loop_with_a_verdict_is_listed(tmp_path):
    write(tmp_path / "a.optrpt", CLASSIC_REPORT)
    write(tmp_path / "sub/b.optrpt", ICX_REPORT.replace("\n", "\r\n"))
    outer, inner, icx = read_loops(tmp_path)
    assert (outer.function, outer.file, outer.line) == ("step(double *, int)", "grid.c", 10)
    assert (outer.vectorised, outer.reason) == (False, "inner loop was already vectorized")
    assert (inner.vectorised, inner.vector_length, inner.estimated_speedup) == (True, 8, 3.25)
    assert (icx.function, icx.file, icx.line) == ("relax", "C:\\my src (new)\\relax.c", 23)
    assert "assumed FLOW dependence" in icx.reason


@pytest.mark.parametrize(
    ("text", "cause"), [(CLASSIC_REPORT[:-9], "cut short"), ("hello", "no optimisation")]
)
def test_anything_else_is_refused(tmp_path, text, cause):
    with pytest.raises(ProfileError, match=cause):
        read_loops(write(tmp_path / "a.optrpt", text))


def test_a_report_given_as_a_profile_names_the_option(tmp_path):
    with pytest.raises(ProfileError, match="--opt-report"):
        profiles.read(write(tmp_path / "a.optrpt", ICX_REPORT))
