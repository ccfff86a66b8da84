import pytest
from hypothesis import given
from hypothesis import strategies as st

from popassess.reports import formats
from tests.helpers.reports import LONG_NAME


@pytest.mark.parametrize(
    ("spell", "values", "text"),
    [
        (formats.seconds, [1.284], "1.28 s"),
        (formats.seconds, [9.996], "10.0 s"),
        (formats.seconds, [-0.00042], "−420 µs"),
        (formats.seconds, [12345.6], "12,346 s"),
        (formats.cost, [0.01], "36.0 core-seconds"),
        (formats.cost, [0.01, 5], "0.0100 core-hours"),
        (formats.percent, [0.796], "80%"),
        (formats.percent, [0.796, 0.8], "79.6%"),
        (formats.percent, [0.997], "99.7%"),
        (formats.fine_percent, [-1e-9], "0.0%"),
        (formats.factor, [100.0], "100"),
        (formats.factor, [1.5], "1.5"),
        (formats.counted, [2.5e6, "call"], "2.50 million calls"),
        (formats.bare_name, [LONG_NAME], "Kokkos::Impl::ParallelFor<…>::execute"),
        (formats.bare_name, ["double *halo(int)"], "halo"),
        (formats.bare_name, ["void* operator new(unsigned long)"], "void* operator new(unsigned long)"),
        (formats.bare_name, ["solve (work before MPI_Wait)"], "solve"),
        (formats.bare_name, ["void send<Vector<float> > (work before MPI_Wait)"], "send<…>"),
        (formats.short_name, [f"send<{'T' * 60}> (work before MPI_Wait)"], "send<…> (work before MPI_Wait)"),
        (formats.chart_label, ["solve (work before MPI_Wait)", 30], "before MPI_Wait in solve"),
        (formats.bare_name, ["loop (outer)"], "loop (outer)"),
        (formats.short_name, ["유체" * 20, 13], "유체…유체유체"),
    ],
)
def test_spelling(spell, values, text):
    assert spell(*values).replace(formats.NBSP, " ") == text


@given(st.text(max_size=400))
def test_a_short_name_always_fits(name):
    assert len(formats.short_name(name)) <= formats.NAME_WIDTH
