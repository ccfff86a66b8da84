"""Draws a report's figures, on the spare cores while this process loads what the PDF needs."""

import contextlib
import sys
from dataclasses import replace
from functools import partial

import jinja2

from popassess.core.assessment import Assessment
from popassess.reports.exhibits import Figures
from popassess.reports.facts import Facts
from popassess.reports.findings import WordedFinding
from popassess.reports.pdf import load_renderer
from popassess.support.forked import run_forked, spare_cores

_MAX_WORKERS = 2  # each loads matplotlib, and two are done before WeasyPrint has loaded
_IN_EVERY_REPORT = ("sections/", "advice/", "front", "verdict", "parts", "page")


def draw_figures(
    assessment: Assessment, facts: Facts, findings: list[WordedFinding], share: slice = slice(None)
) -> Figures:
    from popassess.reports.charts import figures

    return figures.draw(assessment, facts, findings, share)


def draw_figures_for_pdf(
    assessment: Assessment, facts: Facts, findings: list[WordedFinding], environment: jinja2.Environment
) -> Figures:
    workers = min(spare_cores(), _MAX_WORKERS)
    if not workers or "weasyprint" in sys.modules:
        return draw_figures(assessment, facts, findings)
    pieces = [
        partial(draw_figures, assessment, facts, findings, slice(n, None, workers)) for n in range(workers)
    ]
    shares = run_forked(pieces, partial(_prepare, environment))
    return replace(shares[0], svgs={name: svg for share in shares for name, svg in share.svgs.items()})


def _prepare(environment: jinja2.Environment) -> None:
    load_renderer()
    for name in environment.list_templates(filter_func=lambda name: name.startswith(_IN_EVERY_REPORT)):
        with contextlib.suppress(jinja2.TemplateError, ValueError):  # reported if the template is used
            environment.get_template(name)
