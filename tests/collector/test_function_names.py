import pytest

from popassess.collector.function_names import cpp_name, fortran_name, parent_symbol


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("solve", "solve"),
        ("solve.constprop.0.isra.0", "solve"),
        ("solve.cold", "solve"),
        ("memcpy@@GLIBC_2.14", "memcpy"),
        ("_ZGVdN4v_sin", "sin"),
        ("_ZThn16_N1B3runEv", "_ZN1B3runEv"),
        ("_Z3runi._omp_fn.3", "_Z3runi"),
        ("scale<1.5>", "scale<1.5>"),
        ("solve.omp_outlined_debug__", "solve"),
        ("solve.DIR.OMP.PARALLEL.LOOP.2.split12", "solve"),
        ("L_solve_12__par_region0_2_0", "solve"),
        ("L__Z3runi_12__par_loop1_2.5", "_Z3runi"),
        ("L_grid_mp_step__40__par_loop0_2_0", "grid::step"),
        ("L_MAIN___7__par_region0_2_0", "main"),
        ("__nv_solve_F1L12_1", "solve"),
        ("__omp_offloading_fd02_1a3c_solve_l12", "solve"),
        ("_QMgridPstep..omp_par", "grid::step"),
        (".omp_outlined.", ""),
        (".omp_outlined._debug__.4", ""),
        (".omp_task_entry.", ""),
        (".omp.reduction.reduction_func", ""),
        ("__grid_MOD_step", "grid::step"),
        ("__grid_MOD_step._omp_fn.0", "grid::step"),
        ("__grid.details_MOD_step.part.0", "grid::step"),
        ("grid_mp_step_", "grid::step"),
        ("grid_mp_step_.A", "grid::step"),
        ("mp_global_mp_mp_startup_", "mp_global::mp_startup"),
        ("_QMgridPstep", "grid::step"),
        ("_QMgridSdetailsPstep", "grid::step"),
        ("inner.12", "inner"),
        ("outer_IP_inner_", "inner"),
        ("_QMgridFstepPinner", "inner"),
        ("_QFPinner", "inner"),
        ("MAIN__._omp_fn.1", "main"),
        ("_QQmain", "main"),
    ],
)
def test_a_symbol_loses_what_the_compiler_added(symbol, name):
    assert fortran_name(parent_symbol(symbol), is_fortran=False) == name


def test_a_trailing_underscore_goes_only_in_fortran():
    assert fortran_name("dgemm_", is_fortran=True) == "dgemm"
    assert fortran_name("dgemm_", is_fortran=False) == "dgemm_"
    assert fortran_name("Grid::size_", is_fortran=True) == "Grid::size_"


@pytest.mark.parametrize(
    ("demangled", "name"),
    [
        ("a::label[abi:cxx11]", "a::label"),
        ("f(void (*)(int))::{lambda(int)#1}::operator()", "f::{lambda(int)#1}::operator()"),
        ("A::operator()(int) const &::{lambda()#2}::operator()", "A::operator()::{lambda()#2}::operator()"),
        ("run<f((anonymous namespace)::A)::{lambda()#1}>", "run<f::{lambda()#1}>"),
        ("a::(anonymous namespace)::B::operator<", None),
        ("std::function<void (int)>::operator()", None),
        ("A::operator void (*)(int)", None),
        ("f<(Kind)1, decltype (x)::type>", None),
    ],
)
def test_a_cpp_name_loses_only_tags_and_parameter_lists(demangled, name):
    assert cpp_name(demangled) == (name or demangled)
