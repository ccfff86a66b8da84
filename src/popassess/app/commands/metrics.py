"""`popassess metrics`."""

from popassess.app import options
from popassess.app.terminal import Format, FormatOption, warn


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
    from popassess.app import pop_table
    from popassess.core.settings import Subject, Thresholds
    from popassess.service.analysis import assess_paths

    analysis = options.analysis(scaling, focus, model, reference, ranks, threads, opt_reports)
    assessment = assess_paths(paths, analysis, Subject(), Thresholds())
    if form is Format.JSON:
        print(assessment.to_json(), end="")
    elif form is Format.CSV:
        print(pop_table.as_csv(assessment), end="")
    else:
        pop_table.print_table(assessment)
    warn(assessment.warnings)
