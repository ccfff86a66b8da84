"""An assessment's tables, by the name of their file. `charts/figures.py` draws the figures."""

from popassess.core.assessment import Assessment
from popassess.reports import kinds
from popassess.reports.facts import Facts
from popassess.reports.tables import detail, file_io, resources
from popassess.reports.tables import series as per_size
from popassess.reports.tables.pop import PopColumn, PopTable
from popassess.reports.tables.table import Table


def tables(assessment: Assessment, facts: Facts) -> dict[str, Table | PopTable]:
    sizes, largest = facts.sizes, facts.largest
    sampled = facts.sampled or largest
    columns = [PopColumn(sizes.short(point), point) for point in assessment.points]
    others = (kinds.OPENMP, kinds.LOCKS, kinds.OTHER, *(() if largest.file_io else (kinds.IO,)))
    return {
        "scaling": per_size.job_sizes(assessment, sizes),
        "variants": per_size.variants(assessment),
        "efficiencies": PopTable(assessment.tree, columns, assessment.thresholds),
        "ledger": per_size.ledger(sizes),
        "ledgers": per_size.all_ledgers(assessment),
        "hot_spots": detail.hot_spots(largest),
        "runtime_calls": detail.runtime_calls(largest, *others),
        "loops": detail.loops(assessment, largest),
        "indicators": detail.indicators(sampled),
        "hot_lines": detail.hot_lines(sampled),
        "hot_paths": detail.hot_paths(sampled),
        "devices": detail.devices(facts.accelerated or largest),
        "kernels": detail.kernels(facts.accelerated or largest),
        "accelerator_calls": detail.runtime_calls(facts.accelerated or largest, kinds.ACCELERATOR),
        "mpi_calls": detail.runtime_calls(largest, kinds.MPI),
        "waits": detail.waits(facts.traced or largest),
        "ranks": detail.rank_times(largest),
        "io_operations": file_io.operations(facts.diagnosed),
        "io_files": file_io.files(facts.diagnosed),
        "resources": resources.by_size(assessment, sizes),
        "placement": resources.by_rank(facts.diagnosed),
        "forecast": per_size.forecast(assessment),
        "fits": per_size.fits(assessment),
        "spread": per_size.spread(assessment, sizes),
        "sources": per_size.sources(assessment, sizes),
    }
