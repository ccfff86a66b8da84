import pytest

from popassess.core.context import Shape
from popassess.core.errors import InputError, ProfileError
from popassess.core.quantity import Quantity
from popassess.metrics import assess
from popassess.profiles import find_runs, read
from tests.helpers.other_tools import FACTORS, ROOT, factors, saved, tau_run, tau_text

AT = "[{solve.c} {12, 0}]"
OPARI = "[OpenMP location: file:/src/solve.c <12, 20>]"
# A parallel region, a member's part in it, its work and its barrier.
OPENMP = {
    "collector": [
        f"OpenMP_{each}: solve(int) {AT}"
        for each in ("PARALLEL_REGION", "IMPLICIT_TASK", "LOOP", "WAIT_BARRIER")
    ],
    "ompt": [
        f"OpenMP_Parallel_Region solve {AT}",
        "OpenMP_Implicit_Task",
        f"OpenMP_Work_Loop solve {AT}",
        f"OpenMP_Sync_Region_Barrier_Implicit solve {AT}",
    ],
    "opari": [
        f"parallelfor ({each}) {OPARI}"
        for each in ("parallel fork/join", "parallel begin/end", "loop body", "barrier enter/exit")
    ],
}
SIMPLE = {("main",): 1, ("main", "solve"): 7, ("main", "MPI_Recv()"): 2}


def write_threads(folder, *threads, rank=0, **options):
    for number, own in enumerate(threads):
        saved(folder / f"profile.{rank}.0.{number}", tau_text(own, **options))
    return folder


def point_of(path, **options):
    return assess([read(path)], **options).points[0]


def sample(function, seconds):
    name = f"{ROOT}  => [CONTEXT] {ROOT}  => [SAMPLE] {function}"
    return (
        f'"{name}" {seconds * 100} 0 {seconds * 10**6} {seconds * 10**6} 0 GROUP="TAU_SAMPLE|TAU_CALLPATH" '
    )


@pytest.mark.parametrize("depth", [0, 2, 100])
def test_start_up_is_left_out_with_what_it_calls(tmp_path, depth):
    assessment = assess([read(tau_run(tmp_path, depth=depth))])
    [point] = assessment.points
    assert (point.runtime_s, factors(point)) == (pytest.approx(10), pytest.approx(FACTORS))
    assert [each.region for each in assessment.findings if each.symptom == "imbalance"] == ["solve"]
    assert point_of(tmp_path, focus="whole").runtime_s == pytest.approx(14)


@pytest.mark.parametrize("depth", [2, 3, 100])
def test_short_call_paths_are_joined_up(tmp_path, depth):
    tree = read(tau_run(tmp_path, depth=depth)).tree
    assert ("main", "step", "solve") in map(tree.names, range(len(tree.region)))
    assert point_of(tmp_path, focus="step").runtime_s == pytest.approx(9)


@pytest.mark.parametrize("depth", [0, 2])
def test_focus_is_refused_where_a_timers_callers_are_unknown(tmp_path, depth):
    write_threads(
        tmp_path, {("a", "halo", "MPI_Recv()"): 1, ("b", "halo", "MPI_Recv()"): 5, ("a",): 2}, depth=depth
    )
    with pytest.raises(InputError, match="TAU_CALLPATH_DEPTH"):
        point_of(tmp_path, focus="a")


@pytest.mark.parametrize("depth", [0, 100])
@pytest.mark.parametrize("interface", OPENMP)
def test_idle_workers_barriers_and_forking_are_not_useful(tmp_path, interface, depth):
    region, member, loop, barrier = OPENMP[interface]
    main = {("main",): 3, ("main", region): 1, ("main", region, member, loop): 6}
    worker = {(): 4, (member, loop): 2, (member, barrier): 4}
    point = point_of(write_threads(tmp_path, main, worker, {("[PTHREAD] progress",): 10}, depth=depth))
    assert (point.threads, point.value("parallel_efficiency")) == (2, pytest.approx(11 / 20))
    assert point.runs[0].quantities[Quantity.SERIAL_IDLE_MEAN] == pytest.approx(1.5)
    assert (
        sum(each.name.endswith("@solve.c:12") and each.time_s == pytest.approx(8) for each in point.call_tree)
        == 1
    )


def test_serial_time_is_withheld_when_a_list_cannot_place_a_function(tmp_path):
    region, member, _, barrier = OPENMP["ompt"]
    main = {("dot",): 4, (region, member, "dot"): 6}
    point = point_of(write_threads(tmp_path, main, {(member, "dot"): 5, (member, barrier): 1}))
    assert "TAU_CALLPATH" in point.runs[0].gaps[Quantity.SERIAL_IDLE_MEAN]


@pytest.mark.parametrize("worker", [("solve",), ("[PTHREAD] gomp_thread_start [{team.c} {72, 0}]",)])
def test_threads_whose_waiting_was_not_timed_give_only_the_mpi_factors(tmp_path, worker):
    for rank in 0, 1:
        write_threads(tmp_path, SIMPLE, {worker: 9}, rank=rank)
    point = point_of(tmp_path)
    assert (point.label, point.value("mpi_parallel_efficiency")) == ("2x2", pytest.approx(0.8))
    assert "tau_exec -ompt" in point.metrics["parallel_efficiency"].reason


def test_a_librarys_helper_thread_is_no_core(tmp_path):
    profile = read(write_threads(tmp_path, SIMPLE, {("[PTHREAD] progress_engine",): 10}))
    assert (profile.threads, [each.code for each in profile.notices]) == (1, ["inferred_shape"])


def test_samples_name_the_code_outside_timers_and_add_no_time(tmp_path):
    extra = [
        sample("solve [{s.c} {3}]", 2),
        sample("solve [{s.c} {4}]", 1),
        sample("opal_progress [{p.c} {1}]", 1),
    ]
    point = point_of(write_threads(tmp_path, {(): 8, ("MPI_Recv()",): 2}, extra=extra))
    times = {each.name: each.time_s for each in point.regions}
    assert times == pytest.approx({"solve": 6, "(outside any region)": 2, "MPI_Recv": 2})


def test_samples_in_the_openmp_runtime_reveal_threads(tmp_path):
    extra = [sample("futex_wait [{/gcc/libgomp/futex.h} {44}]", 4)]
    point = point_of(write_threads(tmp_path, SIMPLE, extra=extra, facts={"OMP_MAX_THREADS": 4}))
    assert (point.threads, point.value("parallel_efficiency")) == (4, None)


def test_parameters_and_call_sites_repeat_time(tmp_path):
    extra = [
        f'"solve {each}" 1 0 7000000 7000000 0 GROUP="TAU_{each} | TAU_USER" '
        for each in ("PARAM", "CALLSITE")
    ]
    assert point_of(write_threads(tmp_path, SIMPLE, extra=extra)).runtime_s == pytest.approx(10)


@pytest.mark.parametrize(("hosts", "efficiency"), [("ab", 0.4), ("aa", None)])
def test_streams_are_devices_unless_ranks_may_share_them(tmp_path, hosts, efficiency):
    main = {("main",): 4, ("main", "cudaDeviceSynchronize"): 5, ("main", "MPI_Recv()"): 1}
    stream = {(): 5, ("stencil(float*)",): 4, ("Memory copy Host to Device",): 1}
    for rank, host in enumerate(hosts):
        write_threads(tmp_path, main, stream, rank=rank, metric="TAUGPU_TIME", facts={"Hostname": host})
    point = point_of(tmp_path)
    assert (point.label, point.value("parallel_efficiency")) == ("2x1", pytest.approx(0.4))
    assert point.value("device_parallel_efficiency") == pytest.approx(efficiency)


def test_throttled_polling_withholds_the_factors(tmp_path):
    for rank in 0, 1:
        write_threads(tmp_path, SIMPLE | {("main", "MPI_Iprobe() [THROTTLED]"): 0.1}, rank=rank)
    assert "TAU_THROTTLE=0" in point_of(tmp_path).metrics["parallel_efficiency"].reason


def test_the_folders_of_several_metrics_are_one_run(tmp_path):
    for metric, scale in ("PAPI_TOT_CYC", 2e9), ("PAPI_TOT_INS", 3e9), ("TIME", 1e6), ("P_VIRTUAL_TIME", 1):
        tau_run(tmp_path / f"MULTI__{metric}", metric=metric, scale=scale)
    assert find_runs(tmp_path.iterdir()) == find_runs(tmp_path.glob("*/profile.*")) == [tmp_path]
    point = point_of(tmp_path / "MULTI__PAPI_TOT_INS")
    assert factors(point) == pytest.approx(FACTORS)
    assert point.runs[0].quantities[Quantity.INSTRUCTIONS] == pytest.approx(30 * 3e9)


def test_stray_profiles_do_not_hide_the_runs_below_them(tmp_path):
    for folder, ranks in (".", 1), ("runs/n2", 2), ("runs/n4", 4):
        tau_run(tmp_path / folder, ranks)
    assert sorted(read(run).ranks for run in find_runs([tmp_path])) == [1, 2, 4]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: None, r"lacks profile\.2\.0\.0"),
        (lambda text: text[:-60], r"profile\.2\.0\.0 is cut or damaged at line 10"),
        (
            lambda text: text.replace(" 6000000 6", " 600000 6"),
            r"profile\.2\.0\.0 is damaged: its timers add up",
        ),
        (lambda text: text.replace("1700000000", "1600000000"), r"profile\.2\.0\.0 is from another run"),
    ],
)
def test_a_damaged_run_is_an_error_that_names_the_file(tmp_path, change, message):
    file = tau_run(tmp_path, facts={"Starting Timestamp": 1700000000 * 10**6}) / "profile.2.0.0"
    text = change(file.read_text())
    file.unlink() if text is None else file.write_text(text)
    with pytest.raises(ProfileError, match=message):
        read(tmp_path)


def test_lost_files_of_a_team_are_noticed(tmp_path):
    region, member, _, barrier = OPENMP["ompt"]
    worker = {(member,): 5, (member, barrier): 1}
    write_threads(tmp_path, {(region, member): 6}, worker, worker, worker, facts={"OMP_MAX_THREADS": 4})
    assert not read(tmp_path).notices
    (tmp_path / "profile.0.0.3").unlink()
    assert [each.code for each in read(tmp_path).notices] == ["missing_threads"]
    (tmp_path / "profile.0.0.1").unlink()
    with pytest.raises(ProfileError, match=r"lacks profile\.0\.0\.1"):
        read(tmp_path)


def test_another_metric_shows_that_the_last_rank_is_lost(tmp_path):
    for metric, ranks in ("TIME", 3), ("PAPI_L1_DCM", 4):
        tau_run(tmp_path / f"MULTI__{metric}", ranks, metric=metric)
    with pytest.raises(ProfileError, match=r"MULTI__TIME lacks profile\.3\.0\.0"):
        read(tmp_path)


def test_a_run_needs_its_last_ranks_and_a_clock(tmp_path):
    with pytest.raises(ProfileError, match="holds 4 ranks, and 8 were expected"):
        read(tau_run(tmp_path), Shape(ranks=8))
    with pytest.raises(ProfileError, match="no elapsed time, only CPU_TIME"):
        read(tau_run(tmp_path, metric="CPU_TIME"))
