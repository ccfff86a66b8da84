"""Real compilers and real binutils. A call of `mark_NAME` in a source marks an address to look up."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from popassess.collector.symbols import Resolver, resolve

pytestmark = pytest.mark.slow

C = """\
void mark_inlined(void), mark_hidden(void), mark_public(void), mark_parallel(void);
static inline __attribute__((always_inline)) void kernel(void) {
    mark_inlined(); }
void __work(void) { mark_public();
    kernel(); }
void work(void) __attribute__((weak, alias("__work")));
__attribute__((used)) static void hidden_(void) { mark_hidden(); }
void threads(void) {
#pragma omp parallel
    mark_parallel();
}
"""
CPP = """\
extern "C" void mark_static(), mark_operator(), mark_lambda(), mark_tagged(), mark_first(), mark_long();
#define INLINE inline __attribute__((always_inline))
namespace geo {
static INLINE void helper() { mark_static(); }
struct Grid { INLINE void operator()(int) const { mark_operator(); } };
template <class T> T sum(T value) { mark_first();
    helper();
    Grid()(1);
    auto each = [](int) __attribute__((noinline)) { mark_lambda(); };
    each(2); return value; }
template double sum(double);
namespace { __attribute__((used, abi_tag("v2"))) void tagged(int) { mark_tagged(); } }
void LONG(int) { mark_long(); }
}
"""
FORTRAN = """\
module grid
contains
  subroutine step
    !$omp parallel
    call mark_parallel
    !$omp end parallel
    call inner
  contains
    subroutine inner
      call mark_contained
    end subroutine
  end subroutine
end module
subroutine outside
  call mark_external
end subroutine
"""


class LocalTools:
    folder, mpicc = Path(), "mpicc"

    def __init__(self, env=None):
        self.env, self.commands = env, 0

    def shell(self, words, cwd=None):
        self.commands += 1
        return subprocess.run(words, cwd=cwd, env=self.env, capture_output=True, text=True)


@pytest.fixture(autouse=True, params=["gnu", "llvm"])
def addr2line(request, tmp_path_factory, monkeypatch):
    if request.param == "gnu":
        folder = tmp_path_factory.mktemp("bin")
        (folder / "llvm-addr2line").symlink_to(shutil.which("false"))
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    elif not shutil.which("llvm-addr2line"):
        pytest.skip("llvm-addr2line is not installed")
    return request.param


def run(*words):
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def build(folder, compiler, name, text, *options):
    """A library, and the address of each marked call."""
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    source, library = folder / name, folder / "lib my é.so"
    source.write_text(text)
    flags = ["-shared", "-fPIC", "-O2", "-fno-optimize-sibling-calls", "-Wl,--build-id", *options]
    subprocess.run([compiler, *flags, source, "-o", library], check=True, cwd=folder)
    calls = re.findall(r"^ *(\w+):.*<mark_([a-z]+)_?@plt>$", run("objdump", "-d", library), re.MULTILINE)
    return library, {mark: int(address, 16) for address, mark in calls}


def key_of(path):
    if found := re.search(r"Build ID: (\w+)", run("readelf", "-n", path)):
        return f"{path}\nbuild-id:{found[1]}"
    return f"{path}\nstat:{path.stat().st_size}:{int(path.stat().st_mtime)}"


def look_up(library, marks, key=None):
    key = key or key_of(library)
    table = resolve(LocalTools(), {key: marks.values()}).binaries.get(key, {})
    return {mark: [(s.function, s.line) for s in table[at]] for mark, at in marks.items() if at in table}


@pytest.mark.parametrize(("compiler", "parents"), [("gcc", {"threads"}), ("clang", {"", "threads"})])
def test_c_has_its_inlined_frames_and_public_names(tmp_path, compiler, parents):
    library, marks = build(tmp_path, compiler, "a.c", C, "-g", "-fopenmp")
    found = look_up(library, marks)
    assert found["inlined"] == [("work", 5), ("kernel", 3)]
    assert found["hidden"] == [("hidden_", 7)]
    assert found["parallel"] in [[(parent, 10)] for parent in parents]
    (table,) = resolve(LocalTools(), {key_of(library): marks.values()}).binaries.values()
    assert {source.file for sources in table.values() for source in sources} == {str(tmp_path / "a.c")}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_is_demangled(tmp_path, compiler):
    long = "x" * 1100
    found = look_up(*build(tmp_path, compiler, "a.cpp", CPP, "-g", f"-DLONG={long}"))
    assert found["operator"] == [("geo::sum<double>", 8), ("geo::Grid::operator()", 5)]
    assert found["static"] in [[("geo::sum<double>", 7), (name, 4)] for name in ("helper", "geo::helper")]
    assert found["lambda"] == [("geo::sum<double>::{lambda(int)#1}::operator()", 9)]
    assert found["tagged"] == [("geo::(anonymous namespace)::tagged", 12)]
    assert found["long"] == [(f"geo::{long}", 13)]


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_fortran_has_its_source_names(tmp_path, debug):
    found = look_up(*build(tmp_path, "gfortran", "a.f90", FORTRAN, debug, "-O0", "-fopenmp"))
    right = {"parallel": ("grid::step", 5), "contained": ("inner", 10), "external": ("outside", 15)}
    assert found == {mark: [(name, line if debug == "-g" else None)] for mark, (name, line) in right.items()}


def test_the_body_of_a_procedure_with_an_entry_has_its_name(tmp_path):
    text = "subroutine first\nentry second\ncall mark_body\nend\n"
    assert look_up(*build(tmp_path, "gfortran", "a.f90", text, "-g", "-O0")) == {"body": [("first", 3)]}


@pytest.mark.parametrize(
    ("compiler", "option"), [("g++", "-O2"), ("g++", "-flto"), ("g++", "-gdwarf-4"), ("clang++", "-O2")]
)
def test_a_line_of_a_header_is_given_to_the_header(tmp_path, compiler, option):
    header = tmp_path / "my include/kernel.h"
    header.parent.mkdir()
    header.write_text(
        "__attribute__((noinline)) static void early() { mark_static(); }\n"
        "template <class T> __attribute__((noinline)) void kernel(T) { mark_template(); }\n"
    )
    text = """extern "C" void mark_static(), mark_template(), mark_source();
        #include "kernel.h"
        void work() { early(); kernel(1); mark_source(); }"""
    library, marks = build(tmp_path, compiler, "a.cpp", text, "-g", option, "-Imy include")
    (table,) = resolve(LocalTools(), {key_of(library): marks.values()}).binaries.values()
    found = {mark: [(Path(s.file), s.line) for s in table[at]] for mark, at in marks.items()}
    assert found == {"static": [(header, 1)], "template": [(header, 2)], "source": [(tmp_path / "a.cpp", 3)]}


@pytest.mark.parametrize("addr2line", ["llvm"], indirect=True)
def test_an_inlined_function_in_several_pieces_is_found(tmp_path):
    text = """void mark_usual(void), mark_rare(void), mark_after(void);
        static void kernel(int x) { mark_usual(); if (__builtin_expect(x, 0)) mark_rare(); }
        void work(int x) { kernel(x); mark_after(); }"""
    found = look_up(*build(tmp_path, "clang", "a.c", text, "-g"))
    assert found["usual"] == found["rare"] == [("work", 3), ("kernel", 2)]


@pytest.mark.parametrize("addr2line", ["llvm"], indirect=True)
def test_a_function_inlined_into_itself_keeps_its_own_line(tmp_path):
    text = """extern "C" void mark_leaf();
        void walk(int depth) {
            if (depth) { walk(depth - 1); walk(depth - 1); }
            mark_leaf(); }"""
    library, _ = build(tmp_path, "g++", "a.cpp", text, "-g", "-O3", "-fno-semantic-interposition")
    calls = re.findall(r"^ *(\w+):.*<mark_leaf@plt>$", run("objdump", "-d", library), re.MULTILINE)
    assert len(calls) > 1
    found = look_up(library, {call: int(call, 16) for call in calls})
    assert found == {call: [("walk", 4)] for call in calls}


def test_a_stripped_library_names_no_neighbour_and_no_stub(tmp_path):
    library, marks = build(tmp_path, "gcc", "a.c", C, "-g", "-fno-toplevel-reorder")
    stub = re.search(r"^(\w+) <mark_public@plt>:", run("objdump", "-d", library), re.MULTILINE)
    marks["stub"] = int(stub[1], 16)
    assert "stub" not in look_up(library, marks)
    run("strip", library)
    work = [("work", None)]
    assert look_up(library, marks) == {"public": work, "inlined": work, "parallel": [("threads", None)]}


def test_debug_information_names_a_function_without_a_symbol(tmp_path):
    library, marks = build(tmp_path, "gcc", "a.c", C, "-g", "-fno-toplevel-reorder")
    run("objcopy", "--strip-symbol=hidden_", library)
    assert look_up(library, marks)["hidden"] == [("hidden_", 7)]


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_separate_debug_file_is_used_unless_it_is_stale(tmp_path, build_id):
    debug, options = tmp_path / ".debug/a.debug", ["-g", f"-Wl,--build-id={build_id}"]
    debug.parent.mkdir()
    other, _ = build(debug.parent, "gcc", "a.c", C.replace("hidden_", "another"), *options)
    library, marks = build(tmp_path, "gcc", "a.c", C, *options)
    run("objcopy", "--only-keep-debug", library, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", library)
    found = look_up(library, marks)
    assert (found["hidden"], found["inlined"]) == ([("hidden_", 7)], [("work", 5), ("kernel", 3)])
    run("objcopy", "--only-keep-debug", other, debug)
    found = look_up(library, marks)
    assert (found.get("hidden"), found["inlined"]) == (None, [("work", None)])


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_rebuilt_or_missing_library_gives_nothing(tmp_path, build_id):
    library, marks = build(tmp_path, "gcc", "a.c", C, f"-Wl,--build-id={build_id}")
    os.utime(library, (0, 1000.7))
    key = key_of(library)
    assert look_up(library, marks, key)
    build(tmp_path, "gcc", "a.c", C.replace("threads", "renamed"), f"-Wl,--build-id={build_id}")
    assert look_up(library, marks, key) == {}
    library.unlink()
    assert look_up(library, marks, key) == {}


def test_a_runtime_has_names_only(tmp_path):
    library, marks = build(tmp_path, "gcc", "a.c", C, "-g")
    assert look_up(library.rename(tmp_path / "libmpi.so.40"), marks)["inlined"] == [("work", None)]


def test_without_binutils_the_table_is_empty(tmp_path):
    library, marks = build(tmp_path, "gcc", "a.c", C)
    (tmp_path / "env").symlink_to(shutil.which("env"))
    assert resolve(LocalTools({"PATH": str(tmp_path)}), {key_of(library): marks.values()}).binaries == {}


def test_a_resolver_asks_once_and_answers_only_what_it_is_asked(tmp_path):
    library, marks = build(tmp_path, "gcc", "a.c", C, "-g")
    key, tools = key_of(library), LocalTools()
    resolver = Resolver(tools)
    first = resolver.resolve({key: range(20_000)}).binaries[key]
    tools.commands = 0
    again = resolver.resolve({key: [0, marks["hidden"]]}).binaries
    assert (again, tools.commands) == ({key: {marks["hidden"]: first[marks["hidden"]]}}, 0)
