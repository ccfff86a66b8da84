"""Files as TAU, IPM, CrayPat and mpiP write them. Most describe the run in USEFUL and MPI."""

from collections import defaultdict

USEFUL, MPI = (6.0, 9.0, 7.0, 8.0), (4.0, 1.0, 3.0, 2.0)  # seconds by rank
FACTORS = {"parallel_efficiency": 0.75, "load_balance": 7.5 / 9, "communication_efficiency": 0.9}
ROOT = ".TAU application"


def saved(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def tau_text(own, depth=0, metric="TIME", facts=None, extra=(), scale=1e6):
    """`own` has exclusive seconds by call path below the root. `depth` is TAU_CALLPATH_DEPTH."""
    rows = defaultdict(lambda: [0, 0, 0.0, 0.0])
    paths = {(ROOT, *path[:length]) for path in own for length in range(len(path) + 1)}
    for path in sorted(paths):
        below = {each: seconds for each, seconds in own.items() if (ROOT, *each)[: len(path)] == path}
        children = sum(each[:-1] == path for each in paths)
        values = 1, children, own.get(path[1:], 0) * scale, sum(below.values()) * scale
        for name in {path[-1], " => ".join(path[-depth:]) if depth else path[-1]}:
            rows[name] = [old + new for old, new in zip(rows[name], values, strict=True)]
    lines = [
        f'"{name}" {calls} {children} {own_us:.16G} {all_us:.16G} 0 '
        f'GROUP="{"TAU_CALLPATH|" * ("=>" in name)}{"TAU_IO" if name == "write()" else "TAU_USER"}" '
        for name, (calls, children, own_us, all_us) in sorted(rows.items())
    ] + list(extra)
    facts = {"Metric Name": metric, "TAU Version": "2.33", "Command Line": "./app", **(facts or {})}
    metadata = "".join(f"<attribute><name>{k}</name><value>{v}</value></attribute>" for k, v in facts.items())
    return (
        f"{len(lines)} templated_functions_MULTI_{metric}\n"
        f"# Name Calls Subrs Excl Incl ProfileCalls # <metadata>{metadata}</metadata>\n"
        + "".join(f"{line}\n" for line in lines)
        + "0 aggregates\n"
    )


def tau_run(folder, ranks=4, **options):
    for rank in range(ranks):
        own = {
            ("main", "MPI_Init()  "): 2,
            ("main", "setup"): 1,
            ("main", "step", "solve [{solve.c} {12,1}-{40,1}]  "): USEFUL[rank] - 1,
            ("main", "step", "MPI_Allreduce()  "): MPI[rank],
            ("main", "MPI_Finalize()  "): 0.5,
            ("main", "MPI_Finalize()  ", "MPI_File_open()"): 1.5,
        }
        saved(folder / f"profile.{rank}.0.0", tau_text(own, **options))
    return folder


def ipm_text(ranks=4, cpus=1, perf="", calls="", version="2.0.6"):
    """The region `solve` takes half the run, and all its MPI time."""
    tasks = "".join(
        f'<task ipm_version="{version}" cookie="nocookie" mpi_rank="{rank}" mpi_size="{ranks}" >\n'
        f'<host mach_name="x86_64" mach_info="x86_64_Linux" >node{rank // 2}</host>\n'
        f'<perf wtime="1.00000e+01" utime="{10 * cpus:.5e}" stime="0.0" mtime="{mpi:.5e}"{perf}></perf>\n'
        '<cmdline realpath="/home/app" md5sum="0" >./app a&b </cmdline>\n<env>TOKEN=hunter2</env>\n'
        f'<regions n="2" >\n<region label="solve" nexits="1" wtime="5.0e+00" mtime="{mpi:.5e}" id="1">\n'
        f'<func name="MPI_Allreduce" count="10" bytes="8.0e+01" > {mpi:.4e} </func>\n</region>\n'
        '<region label="ipm_noregion" nexits="1" wtime="-5.0e+00" mtime="-1.0e+00" id="0">\n'
        f'<func name="MPI_Init" count="1" bytes="0.0e+00" > 0.0000e+00 </func>\n{calls}</region>\n'
        '</regions>\n<hash nkey="1" >\n<hent call="MPI_Allreduce" >1.0 1.0 1.0</hent>\n</hash>\n</task>\n'
        for rank, mpi in enumerate(MPI[:ranks])
    )
    return f'<?xml version="1.0" encoding="iso-8859-1"?>\n<ipm_job_profile>\n{tasks}</ipm_job_profile>\n'


def mpip_text(ranks=4, concise=False, sites=True, call="Allreduce", shortest=10.0):
    def section(title, *rows):
        return "\n".join(["-" * 75, f"@--- {title} ".ljust(75, "-"), "-" * 75, *rows, ""])

    times, total = MPI[:ranks], sum(MPI[:ranks])
    text = "@ mpiP\n@ Command : ./app \n@ Version                  : 3.5.0\n"
    if concise:
        text += section(
            "Task Time Statistics (seconds)",
            "                     AppTime           MPITime   MPI%   App Task   MPI Task",
            f"Max       10.000000 {max(times):f}        0          0",
            f"Mean      10.000000 {total / ranks:f}",
            f"Min       {shortest:f} {min(times):f}        1          1",
            "Stddev    0.000000 1.000000",
            f"Aggregate {10 * ranks:f} {total:f}  {10 * total / ranks:.2f}",
        )
    else:
        text += "".join(f"@ MPI Task Assignment      : {rank} node{rank // 2}\n" for rank in range(ranks))
        text += section(
            "MPI Time (seconds)",
            "Task    AppTime    MPITime     MPI%",
            *(f"{rank:4d} {10:10.3g} {mpi:10.3g}    {10 * mpi:5.2f}" for rank, mpi in enumerate(times)),
            f"   * {10 * ranks:10.3g} {total:10.3g}    {10 * total / ranks:5.2f}",
        )
    text += section(
        "Callsites: 1",
        " ID Lev File/Address        Line Parent_Funct             MPI_Call",
        f"  1   0 solve.cpp             22 solve(int, double)       {call}",
        "  1   1 0x4011f6                 [unknown]                ",
        "  1   2 main.cpp               9 main                     ",
    )
    text += section(
        "Aggregate Time (top twenty, descending, milliseconds)",
        "Call                 Site       Time    App%    MPI%      Count    COV",
        f"{call:20}    1 {1000 * total:10.3g}   25.00  100.00 {10 * ranks:10d}   0.52",
    )
    if sites and not concise:
        text += section(
            f"Callsite Time statistics (all, milliseconds): {ranks}",
            "Name              Site Rank  Count      Max     Mean      Min   App%   MPI%",
            *(f"{call} 1 {rank} 10 1e+03 {100 * mpi:.3g} 1 10.00 100.00" for rank, mpi in enumerate(times)),
            f"{call} 1    * 40 1e+03 250 1 25.00 100.00\n",
        )
    return text + section("End of Report")


def pat_table(levels, rows, measure="Time", total=10.0):
    """Each row is its depth, mean, Imb. and name."""
    lines = [f"  {measure}% | {measure} | Imb. | {levels[0]}"]
    lines += [
        f"        |      | {measure * (at == 1)} | {' ' * at}{each}" for at, each in enumerate(levels) if at
    ]
    lines += ["       ", f" 100.0% | {total:,.6f} | -- | Total", "|" + "-" * 40]
    for depth, mean, excess, name in rows:
        bars = "|" * depth if depth < 3 else f"{depth}{'|' * (depth - 1)}"
        lines.append(f"{bars} {100 * mean / total:.1f}% | {mean:,.6f} | {excess or '--'} | {name}")
    return "\n".join([*lines, "|" + "=" * 40])


FUNCTIONS = ["Group", "Function", "PE=HIDE"]
PAT_PROFILE = pat_table(
    FUNCTIONS,
    [
        (1, 7.5, None, "USER"),
        (2, 4.5, 1.0, "solve<a, b>"),
        (2, 3.0, 1.0, "operator|"),
        (1, 2.0, None, "MPI_SYNC"),
        (2, 2.0, 1.5, "mpi_allreduce_(sync)"),
        (1, 0.5, None, "MPI"),
        (2, 0.5, 0.1, "mpi_allreduce_"),
    ],
)


def pat_by_rank(ranks=4):
    rows = []
    for group, times in ("USER", USEFUL[:ranks]), ("MPI", MPI[:ranks]):
        rows += [(1, sum(times) / ranks, None, group)]
        rows += [(2, seconds, None, f"pe.{rank}") for rank, seconds in enumerate(times)]
    return pat_table(["Group", "PE"], rows)


def pat_text(
    *tables, ranks=4, threads=1, started="15:54:58", details="Instrumented with:  pat_build -g mpi app"
):
    return (
        "CrayPat/X:  Version 23.12.0 Revision 67ffc52e7  11/13/23 21:04:20\n\n"
        f"Number of PEs (MPI ranks):   {ranks}\n\nNumbers of PEs per Node:     2  PEs on each of  2  Nodes\n"
        f"Numbers of Threads per PE:   {threads}\n\nNumber of Cores per Socket:  64\n\n"
        f"Execution start time:  Sat Mar 21 {started} 2024\n\n"
        + "".join(
            f"Notes for table {number}:\n\n  A note.\n\nTable {number}:  A title\n\n{table}\n\n"
            for number, table in enumerate(tables, 1)
        )
        + f"{'=' * 24}  Additional details  {'=' * 24}\n\n{details}\n\n"
        + "Operating system:\n  Linux 5.14.21\n\nNumber of traced functions that were called:  9\n"
    )


WRITERS = {
    "tau": lambda folder, ranks=4: tau_run(folder, ranks, depth=100),
    "ipm": lambda folder, ranks=4: saved(folder / "app.ipm.xml", ipm_text(ranks)),
    "mpip": lambda folder, ranks=4: saved(folder / "app.4.1.1.mpiP", mpip_text(ranks)),
    "craypat": lambda folder, ranks=4: saved(
        folder / "report.txt", pat_text(pat_by_rank(ranks), ranks=ranks)
    ),
}


def factors(point):
    return {key: point.value(key) for key in FACTORS}
