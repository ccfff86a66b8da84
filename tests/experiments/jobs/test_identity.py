"""A run's digest names its folder. If it changed between releases, a resumed study would run afresh."""

from pathlib import Path

import pytest

from popassess.core.study_folder import StudyFolder
from popassess.experiments.config.site import Site, load_site
from popassess.experiments.config.study import load_study
from popassess.experiments.jobs.build import build
from popassess.experiments.jobs.identity import Identifier
from popassess.experiments.jobs.shell import Shell
from popassess.experiments.planning.plan import make_plan
from popassess.experiments.state.journal import Journal

FILES = {
    "study.yaml": """
code: solver
command: ./run.sh case/in.cfg --mesh=mesh case/ {study}/table -o result --n {n}
inputs: [data]
stdin: table
setup: source {study}/env.sh
environment: {OMP_SCHEDULE: static}
sbatch_options: [--mail-type=END, --switches=1]
points: [2x2]
repeats: 1
variables: {n: 1}
variants:
  boxed: {container: env BOX=1}
  plain:
""",
    "site.yaml": """
machine: cluster
scheduler: slurm
cores_per_node: 8
partition: compute
mpiexec: mpiexec
""",
    "run.sh": '#!/bin/sh\nexec "$(dirname "$0")/solver" "$@"',
    "solver": "#!/bin/sh",
    "env.sh": "export A=1",
    "case/in.cfg": "../mesh",
    "data/a": "a",
    **dict.fromkeys(("mesh", "table", "result"), "1 2 3"),
}
SCOREP = "profiler: scorep\nscorep: {trace: true, exclude: ['std::*'], filter: none, counters: none}"
NSYS = "profiler: nsys\nnsys: {flags: [--stats=false]}"


@pytest.mark.parametrize(
    ("profiler", "released"),
    [
        ("", ["7a73330498", "731de6678d", "6c59917f24", "7c70d72b93"]),
        (SCOREP, ["c98b8bbd2f", "731de6678d", "bad8f453f4", "7c70d72b93"]),
        (NSYS, ["90e17b02a2", "731de6678d", "0ddb46a219", "7c70d72b93"]),
    ],
    ids=["builtin", "scorep", "nsys"],
)
def test_the_digests_are_those_that_the_first_release_computed(tmp_path, profiler, released):
    for name, text in (FILES | {"study.yaml": FILES["study.yaml"] + profiler}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    study, site = load_study(tmp_path / "study.yaml"), load_site(tmp_path / "site.yaml")
    folder = StudyFolder(tmp_path / "out")
    identifier = Identifier(study, site, Journal(folder), Shell(study.name))
    assert [identifier.identify(run.recipe).digest for run in make_plan(study, site, folder).runs] == released


def test_a_build_of_the_first_release_is_not_repeated(tmp_path):
    """A second build may give another binary, and so other runs."""
    (tmp_path / "a.c").write_text("int main(void) {}")
    keys = "build: 'true', environment: {CFLAGS: -O2}, inputs: a.c, setup: A=1"
    (tmp_path / "study.yaml").write_text(f"{{code: a, command: ./a, points: [1], {keys}}}")
    study, folder = load_study(tmp_path / "study.yaml"), StudyFolder(tmp_path / "out")
    recipe = make_plan(study, Site(), folder).runs[0].recipe
    build(recipe.build, Shell(study.name), Path(recipe.command[0]), [study.path])
    assert (folder.builds / "default/plain.digest").read_text() == "d1806d2ede"


def test_a_changed_file_of_the_profiler_gives_new_profiled_runs(tmp_path):
    keys = "repeats: 1, baselines: 1, profiler: extrae, extrae: {config: extrae.xml}"
    (tmp_path / "study.yaml").write_text(f"{{code: a, command: sh, points: [1], {keys}}}")

    def digests(config):
        (tmp_path / "extrae.xml").write_text(config)
        study, folder = load_study(tmp_path / "study.yaml"), StudyFolder(tmp_path / "out")
        identifier = Identifier(study, Site(), Journal(folder), Shell(study.name))
        recipes = (run.recipe for run in make_plan(study, Site(), folder).runs)
        return {recipe.profiled: identifier.identify(recipe).digest for recipe in recipes}

    before, after = digests("<trace/>"), digests("<trace><mpi/></trace>")
    assert before[True] != after[True]
    assert before[False] == after[False]
