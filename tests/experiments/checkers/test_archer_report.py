"""Reports of kinds that no small program gives on demand."""

from pathlib import Path

from popassess.core.correctness import merged
from popassess.experiments.checkers.archer_report import parse_crash, parse_reports
from popassess.experiments.checkers.base import Redactor

APP, OMP = "/site/build/app", "/usr/lib/libomp.so.5"
MEMCPY = ("memcpy", "<null>", 0, APP)
INVOKE = ("__kmp_invoke_microtask", "<null>", 0, OMP)
IN_MPI = [
    MEMCPY,
    ("<null>", "<null>", 0, "/usr/lib/openmpi/mca_btl_vader.so"),
    ("main", "/site/build/a.c", 3, APP),
]


def user(function, line, file="/site/build/src/a.c"):
    return function, file, line, APP


def report(write, read, title="data race"):
    def stack(frames):
        lines = [
            f"    #{n} {name}\t{file}:{line}\t{module}\n"
            for n, (name, file, line, module) in enumerate(frames)
        ]
        return "".join(lines) or "    [failed to restore the stack]\n"

    return (
        f"{'=' * 18}\nWARNING: ThreadSanitizer: {title} (pid=7)\n"
        f"  Write of size 8 at 0x7b10 by thread T1 (mutexes: write M0):\n{stack(write)}\n"
        f"  Previous read of size 8 at 0x7b10 by main thread:\n{stack(read)}\n{'=' * 18}\n"
    )


def parsed(*reports):
    return merged(parse_reports("".join(reports), 0, Redactor((Path("/site/build"),))))


def test_the_libraries_own_noise_is_left_out():
    in_openmp = [("pthread_mutex_lock", "<null>", 0, APP), ("<null>", "<null>", 0, OMP)]
    assert parsed(report(IN_MPI, IN_MPI), report(in_openmp, in_openmp), report(IN_MPI, [])) == []


def test_a_race_between_the_program_and_mpi_stays():
    (defect,) = parsed(report([user("fill", 9)], IN_MPI))
    assert [(place.function, place.where) for place in defect.places] == [
        ("fill", "src/a.c:9"),
        ("main", "a.c:3"),
    ]


def test_a_program_without_debugging_information_is_not_taken_for_noise():
    frames = [(".omp_outlined.", "<null>", 0, APP), INVOKE, ("solve", "<null>", 0, APP)]
    (defect,) = parsed(report(frames, frames))
    assert (defect.function, defect.file, defect.line) == ("solve", "", None)


def test_an_access_without_a_line_takes_none_from_its_region_and_merges_with_its_repeats():
    below = [user(".omp_outlined.", 6), INVOKE, user("solve", 6)]
    lost, known = [user(".omp_outlined._debug__", 0), *below], [user(".omp_outlined._debug__", 8), *below]
    (defect,) = parsed(report(lost, known), report(known, known))
    assert (defect.function, defect.line, [place.line for place in defect.places]) == ("solve", 8, [None, 8])


def test_the_standard_library_is_not_blamed():
    vector = user(
        "std::vector<int, std::allocator<int> >::push_back(int const&)", 1, "/usr/include/c++/12/vector"
    )
    (defect,) = parsed(report([MEMCPY, vector, user("Mesh::add(int)", 40)], []))
    assert (defect.function, defect.where) == ("Mesh::add(int)", "src/a.c:40")


def test_a_task_is_not_charged_to_the_function_that_happened_to_run_it():
    task = [user(".omp_outlined.", 20), user(".omp_task_entry.", 19), INVOKE, user("innocent", 70)]
    (defect,) = parsed(report(task, task))
    assert (defect.function, defect.line) == ("", 20)


def test_only_races_and_freed_memory_are_errors():
    titles = (
        "data race on vptr (ctor/dtor vs virtual call)",
        "heap-use-after-free",
        "destroy of a locked mutex",
    )
    found = parsed(*(report([user("f", n)], [], title) for n, title in enumerate(titles, 1)))
    assert [(each.kind, each.severity) for each in found] == [
        ("data_race", "error"),
        ("use_after_free", "error"),
        ("thread_misuse", "warning"),
    ]


def test_a_crash_in_the_tool_is_not_the_programs():
    log = "==7==ERROR: ThreadSanitizer: SEGV on unknown address 0x0 (pc 0x7f)\n"
    log += "    #0 <null>\t<null>:0\t/lib/libarcher.so\n"
    assert parse_crash(log, Redactor()).startswith("Archer itself crashed (SEGV)")
    failed = "FATAL: ThreadSanitizer: unexpected memory mapping\n"
    assert parse_crash(failed, Redactor()) == "ThreadSanitizer failed (unexpected memory mapping)"
    assert parse_crash(report([user("f", 5)], []), Redactor()) == ""


def test_a_report_that_was_cut_short_still_counts():
    assert [each.line for each in parsed(report([user("f", 5)], []).partition("  Previous")[0])] == [5]
