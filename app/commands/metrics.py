"""`popassess metrics`."""

from .. import options
from ..terminal import Format, FormatOption, warn


def command(
    paths: options.Paths,
    scaling: options.Scaling = None,
    focus: options.Focus = None,
    model: options.Model = None,
    reference: options.Reference = None,
    ranks: options.Ranks = None,
    threads: options.Threads = None,
    opt_reports: options.OptReports = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print the POP metrics of existing profiles. Nothing is stored."""
    from ...core.settings import Subject, Thresholds
    from ...flows.analysis import assess_paths
    from .. import pop_table

    analysis = options.analysis(scaling, focus, model, reference, ranks, threads, opt_reports)
    assessment = assess_paths(paths, analysis, Subject(), Thresholds())
    if form is Format.JSON:
        print(assessment.to_json(), end="")
    elif form is Format.CSV:
        print(pop_table.as_csv(assessment), end="")
    else:
        pop_table.print_table(assessment)
    warn(assessment.warnings)
