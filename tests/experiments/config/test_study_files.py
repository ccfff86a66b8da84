import pytest

from popassess.core.errors import InputError
from popassess.experiments.config.job_settings import JobSettings, combined
from popassess.experiments.config.site import Site, load_site
from popassess.experiments.config.study import Study, load_study
from tests.helpers.paths import ROOT

STUDY = """\
code: lammps
version: "2022.1"
case: melt
command: lmp -in /data/in.melt -log none
scaling: strong
points: [1, 2, 8]     # ranks, or 4x2
repeats: 3
profiler: builtin     # scorep, vtune, aps, nsys
time_limit: "00:10:00"
"""
SITE = """\
machine: sandbox
scheduler: slurm        # or local
cores_per_node: 4
partition: compute
account: pop            # optional
mpi_plugin: pmix        # srun --mpi
mpicc: mpicc            # builds the built-in profiler
"""


@pytest.fixture
def study(tmp_path):
    def load(**lines):
        lines = {"code": "a", "command": "app", "points": "[1]", **lines}
        (tmp_path / "s.yaml").write_text("".join(f"{key}: {value}\n" for key, value in lines.items()))
        return load_study(tmp_path / "s.yaml")

    return load


@pytest.fixture
def site(tmp_path):
    def load(text):
        (tmp_path / "site.yaml").write_text(text)
        return load_site(tmp_path / "site.yaml")

    return load


def test_the_plain_study_and_site(tmp_path, site):
    (tmp_path / "s.yaml").write_text(STUDY)
    study = load_study(tmp_path / "s.yaml")
    assert (study.version, study.time_limit, study.repeats) == ("2022.1", 600, 3)
    assert study.command == ("lmp", "-in", "/data/in.melt", "-log", "none")
    assert [point.ranks for point in study.points] == [1, 2, 8]
    assert (site(SITE).scheduler, site(SITE).mpi_plugin) == ("slurm", "pmix")
    assert load_site(None).scheduler == "local"


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [
        ("1:30:00", 5400),
        ("90", 5400),
        ("2-12", 216000),
        ("1-0:01:02", 86462),
        ("1h 30m", 5400),
        ("45 Seconds", 45),
    ],
)
def test_times(study, typed, seconds):
    assert study(time_limit=typed).time_limit == seconds


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("[6]", (6, 1, 2, 0)),
        ("[4x2]", (4, 2, 2, 0)),
        ("[4 × 2]", (4, 2, 2, 0)),
        ("[3X2x2]", (6, 2, 3, 0)),
        ("[2x1x4x2]", (2, 4, 2, 4)),
        ("[{nodes: 3, threads: 2}]", (6, 2, 3, 0)),
        ("[{ranks: 4, ranks_per_node: 1}]", (4, 1, 4, 0)),
        ("1, 2 4x2", (4, 2, 2, 0)),
    ],
)
def test_points_on_nodes_of_four_cores(study, typed, expected):
    layout = study(points=typed).points[-1].layout(4)
    assert (layout.ranks, layout.threads, layout.nodes, layout.gpus) == expected


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ({"time_limit": "1:30"}, "line 4: `time_limit`: 1:30 could be hours or minutes"),
        ({"time_limit": "soon"}, "not a time"),
        ({"time_limit": "0"}, "greater than 0"),
        ({"points": "[]"}, "at least one"),
        ({"points": "[0]"}, "greater than or equal to 1"),
        ({"points": "[1.5]"}, "'1.5' is not a point"),
        ({"points": list(range(1, 502))}, "at most 500"),
        ({"points": "[{ranks: 3, nodes: 2, ranks_per_node: 2}]"}, "are not 3"),
        ({"points": "[{rank: 3}]"}, "nearest valid key is `ranks`"),
        ({"points": "[{ranks: 1, work: 1}, 2]"}, "every point or for none"),
        ({"points": "[{ranks: 1, work: 1}, {ranks: 2, work: 2}]"}, "scaling: weak"),
        ({"command": "mpirun -n 4 app"}, "adds the launcher itself"),
        ({"command": "app < in"}, "use `stdin`"),
        ({"command": "cd x && app"}, "`&&` has no effect"),
        ({"command": "app 'x"}, "No closing quotation"),
        ({"command": "app --title=“a b”"}, "it has a curly quote"),
        ({"command": "app –n 4"}, "it has a long dash"),
        ({"aps": "{flags: -a\xa0-b}"}, "it has a no-break space"),
        ({"points": "[512, 1,024]"}, "1,024 would be two points"),
        ({"points": "[512, 8,192, 16,384]"}, "8,192 could be one number or two"),
        ({"points": "512; 8,192"}, "8,192 could be one point or two"),
        ({"time_limit": "9" * 400 + "h"}, "not a time"),
        ({"profiler": "tau"}, "'builtin', 'scorep'"),
        ({"scorep": "{trase: true}"}, "nearest valid key is `trace`"),
        ({"variants": "{a: {enviroment: {}}}"}, "nearest valid key is `environment`"),
        ({"environment": "{A B: c}"}, "not a name"),
        ({"sbatch_options": "-N4"}, "use `points`"),
        ({"sbatch_options": "[--job-name=x]"}, "decides --job-name itself"),
        ({"partition": '"a\\n#SBATCH -N9"'}, "line break"),
        ({"success_pattern": "time (s"}, "not a regular expression"),
        ({"recipients": "nobody"}, "not an address"),
        ({"recipients": ["owner@localhost", "typo@example"]}, "'typo@example' is not an address"),
        ({"optimisation_reports": "gone.optrpt"}, "gone.optrpt does not exist"),
    ],
)
def test_bad_studies(study, lines, message):
    with pytest.raises(InputError) as caught:
        study(**lines)
    assert message in str(caught.value)
    assert "s.yaml" in caught.value.cause


def test_forgiving_forms(study):
    read = study(
        scaling="Weak", modules="gcc/13, ompi", srun_options="[--hint nomultithread]", command="app '<a> | b'"
    )
    assert (read.scaling, read.modules) == ("weak", ("gcc/13", "ompi"))
    assert (read.srun_options, read.command) == (("--hint", "nomultithread"), ("app", "<a> | b"))


def test_what_only_looks_mistyped_is_read(study):
    read = study(focus="Whole", points="[128,256,512]", question="“Why is it slow?”", case="‘big’ mesh")
    assert (read.focus, [point.ranks for point in read.points]) == ("whole", [128, 256, 512])
    assert (read.question, read.case) == ("“Why is it slow?”", "‘big’ mesh")


def test_a_tools_keywords_may_have_any_case(study, site):
    read = study(nsys="{trace: [MPI, Cuda]}", vtune="{knobs: {analyze-openmp: True, name: Big}}")
    assert (read.nsys.trace, read.vtune.knobs) == (("mpi", "cuda"), {"analyze-openmp": "true", "name": "Big"})
    assert site(SITE.replace("pmix", "PMIx")).mpi_plugin == "pmix"


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("--a='b c' -d l’été", ("--a=b c", "-d", "l’été")),
        ("[--a=b c, -d e]", ("--a=b c", "-d", "e")),
        ("[--a=b --c, --d='e f']", ("--a=b", "--c", "--d=e f")),
    ],
)
def test_options_are_split_alike_for_slurm_and_for_profilers(study, typed, words):
    read = study(srun_options=typed, aps=f"\n  flags: {typed}")
    assert read.srun_options == read.aps.flags == words


def test_names_that_look_alike_are_the_same(study, site):
    typed = "Zu\u0308rich\xa0one"
    read = study(code=typed, version=typed, case=typed)
    assert {read.code, read.version, read.case, site(f"machine: {typed}").machine} == {"Zürich one"}


def test_site_paths_start_at_the_file(site, tmp_path):
    (tmp_path / "mpi").mkdir()
    for name in ("logo.svg", "mpi/mpicc", "mpi/mpiexec"):
        (tmp_path / name).touch()
    read = site("mpicc: mpi/mpicc\nbranding: {logo: logo.svg}")
    assert read.branding.logo == tmp_path / "logo.svg"
    assert read.mpiexec_words == (str(tmp_path / "mpi/mpiexec"),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("scheduler: slurm", "cores_per_node"),
        ("partition: x", "add `scheduler: slurm`"),
        ("thresholds: {good: 0.5, poor: 0.7}", "is above `good`"),
    ],
)
def test_bad_sites(site, text, message):
    with pytest.raises(InputError, match=message):
        site(text)


def test_a_study_adds_to_its_site_but_cannot_raise_the_budget():
    site = JobSettings(qos="a", account="x", modules="m", exclusive=False, budget_core_hours=5)
    both = combined(site, JobSettings(qos="b", modules="n", budget_core_hours=9))
    assert (both.qos, both.account, both.modules) == ("b", "x", ("m", "n"))
    assert (both.exclusive, both.budget_core_hours) == (False, 5)


def test_the_manual_lists_every_key():
    manual = (ROOT / "docs/study-file.md").read_text()
    assert [key for key in (*Study.model_fields, *Site.model_fields) if f"`{key}`" not in manual] == []
