"""Tables with a row for each job size."""

from collections.abc import Callable

from popassess.core.assessment import Assessment, VariantResult
from popassess.core.diagnosis import SizeOption
from popassess.core.point import Point
from popassess.reports import formats
from popassess.reports.sizes import Sizes
from popassess.reports.tables import table as column
from popassess.reports.tables.table import Column, Item, Table


def job_sizes(assessment: Assessment, sizes: Sizes) -> Table:
    recommendation = assessment.recommendation
    options = recommendation.options if recommendation else ()
    grows = any(point.work != 1 for point in assessment.points)

    def if_sized(option: SizeOption, value: float) -> float | None:
        return _if_sized(sizes[option.point], value)

    return Table(
        options,
        [
            _size(sizes, lambda option: sizes[option.point]),
            column.count("Cores", lambda option: if_sized(option, option.cores) if sizes.hybrid else None),
            column.count("Nodes", lambda option: option.nodes),
            column.count("GPUs", lambda option: sizes[option.point].gpus or None),
            column.times("Work", lambda option: sizes[option.point].work if grows else None),
            column.seconds("Runtime", lambda option: option.runtime_s),
            column.times("Speed-up", lambda option: sizes[option.point].speedup),
            column.times("Ideal", lambda option: if_sized(option, option.cores / assessment.reference.cores)),
            column.cost("Cost", lambda option: if_sized(option, option.core_hours), sizes.dearest),
            Column("GPU-hours", lambda option: option.gpu_hours, formats.number, "number"),
            column.percent("Efficiency", lambda option: option.efficiency),
        ],
        marked=lambda option: recommendation is not None and option.point == recommendation.point,
        doubts=lambda option: sizes[option.point].doubts,
    )


def variants(assessment: Assessment) -> Table:
    fastest = {variant.point: variant for variant in reversed(assessment.variants)}
    order = list(dict.fromkeys(variant.point for variant in assessment.variants))
    chosen = {point.label: point.doubts for point in assessment.points}

    def doubts(variant: VariantResult) -> tuple[str, ...]:
        is_chosen = variant.name == assessment.variant
        return chosen.get(variant.point, ()) if is_chosen else variant.doubts

    return Table(
        sorted(assessment.variants, key=lambda variant: -order.index(variant.point)),
        [
            column.point_label(lambda variant: variant.point),
            column.name("Variant", lambda variant: variant.name),
            column.seconds("Runtime", lambda variant: variant.runtime_s),
            column.span("95% interval", lambda v: (v.runtime_low_s, v.runtime_high_s), formats.seconds, "s"),
            column.times("Against fastest", lambda v: v.runtime_s / fastest[v.point].runtime_s),
            column.percent("Parallel efficiency", lambda variant: variant.parallel_efficiency),
            column.count("Runs", lambda variant: variant.repeats),
        ],
        shown=30,
        marked=lambda variant: variant is fastest[variant.point],
        doubts=doubts,
    )


def ledger(sizes: Sizes) -> Table:
    point = sizes.largest
    runtime = sum(entry.seconds for entry in point.ledger)
    return Table(
        [entry for entry in point.ledger if abs(entry.seconds) >= runtime * 0.0005],
        [
            Column("Part of the runtime", lambda entry: entry.label),
            column.seconds("Time", lambda entry: entry.seconds),
            column.percent("Share", lambda entry: entry.seconds / runtime, "bar"),
            column.cost("Cost", lambda entry: _if_sized(point, entry.core_hours), sizes.dearest),
        ],
        doubts=lambda _: point.doubts,
    )


def all_ledgers(assessment: Assessment) -> Table:
    return Table(
        [(point, entry) for point in assessment.points for entry in point.ledger],
        [
            Column("Point", lambda row: row[0].label),
            Column("Part of the runtime", lambda row: row[1].label),
            column.seconds("Time", lambda row: row[1].seconds),
            Column("Cost", lambda row: _if_sized(row[0], row[1].core_hours), unit="core-hours"),
        ],
        doubts=lambda row: row[0].doubts,
    )


def forecast(assessment: Assessment) -> Table:
    return Table(
        assessment.forecast.predictions if assessment.forecast else (),
        [
            column.count("Cores", lambda prediction: prediction.cores),
            column.seconds("Runtime", lambda prediction: prediction.runtime_s),
            column.span("Runtime range", lambda p: (p.runtime_low_s, p.runtime_high_s), formats.seconds, "s"),
            column.percent("Global efficiency", lambda prediction: prediction.global_efficiency),
            column.span(
                "Efficiency range",
                lambda p: (p.efficiency_low, p.efficiency_high),
                formats.fine_percent,
                "fraction",
            ),
        ],
    )


def fits(assessment: Assessment) -> Table:
    labels = {row.key: row.label for row in assessment.tree}
    return Table(
        assessment.forecast.fits if assessment.forecast else (),
        [
            Column("Factor", lambda fit: labels.get(fit.metric, fit.metric)),
            Column("Fitted form", lambda fit: fit.form),
            column.percent("Error on held-out sizes", lambda fit: fit.held_out_error),
        ],
    )


def spread(assessment: Assessment, sizes: Sizes) -> Table:
    def efficiency_ends(point: Point) -> tuple[float | None, float | None]:
        metric = point.metrics.get("parallel_efficiency")
        return (metric.low, metric.high) if metric else (None, None)

    informative = any(point.repeats > 1 or point.overhead is not None for point in assessment.points)
    return Table(
        assessment.points if informative else (),
        [
            _size(sizes, lambda point: point),
            column.count("Runs", lambda point: point.repeats),
            column.count("Outliers", lambda point: sum(run.outlier for run in point.runs) or None),
            column.span(
                "Runtime, 95% interval", lambda p: (p.runtime_low_s, p.runtime_high_s), formats.seconds, "s"
            ),
            column.span(
                "Parallel efficiency, 95% interval", efficiency_ends, formats.fine_percent, "fraction"
            ),
            column.percent("Profiler overhead", lambda point: point.overhead),
        ],
        marked=lambda point: (point.overhead or 0) > assessment.thresholds.overhead,
        doubts=lambda point: point.doubts,
    )


def sources(assessment: Assessment, sizes: Sizes) -> Table:
    tools = {run.tool for point in assessment.points for run in point.runs}
    return Table(
        [(point, run) for point in assessment.points for run in point.runs],
        [
            _size(sizes, lambda row: row[0]),
            Column("Data", lambda row: row[1].source, formats.path_end, "name"),
            Column("Tool", lambda row: row[1].tool if len(tools) > 1 else None),
            Column("Job", lambda row: row[1].context.job_id),
        ],
        shown=12,
        doubts=lambda row: row[0].doubts,
    )


def _if_sized(point: Point, value: float) -> float | None:
    return value if point.size_known else None


def _size(sizes: Sizes, point: Callable[[Item], Point]) -> Column[Item]:
    in_csv: list[Column[Item]] = [
        Column("Ranks", lambda item: _if_sized(point(item), point(item).ranks)),
        Column("Threads", lambda item: _if_sized(point(item), point(item).threads)),
        Column("Qualifier", lambda item: point(item).qualifier),
    ]
    return Column(sizes.axis, lambda item: sizes.short(point(item)), in_csv=in_csv)
