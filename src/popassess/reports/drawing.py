"""Draws a report's figures, if it can on a spare core while this process lays out the PDF."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from popassess.core.assessment import Assessment
from popassess.reports.exhibits import Figures
from popassess.reports.facts import Facts
from popassess.reports.findings import WordedFinding
from popassess.reports.output import Document
from popassess.reports.pdf import filled_in, load_renderer, to_pdf
from popassess.support import forked


@dataclass(frozen=True)
class Drawing:
    assessment: Assessment
    facts: Facts
    findings: list[WordedFinding]

    def figures(self) -> Figures:
        *_, drawn = self._stages()
        return drawn

    def with_pdf(self, compose: Callable[[Figures], Document]) -> Document:
        """The layout needs only the figures' sizes. With no spare core, the PDF is left for later."""
        if forked.can_fork():
            with forked.forked(self._stages()) as stages:
                if load_renderer() and (stand_ins := next(stages, None)):
                    drawn = functools.cache(lambda: next(stages, None) or self.figures())
                    pdf = to_pdf(compose(stand_ins).html, lambda name: drawn().svgs[name])
                    return replace(compose(drawn()), pdf=pdf)
        stand_ins, figures = self._stages()  # through stand-ins too, so that the PDF has the same bytes
        filled = {name: filled_in(svg, figures.svgs[name]) for name, svg in stand_ins.svgs.items()}
        return replace(compose(figures), for_print=compose(replace(stand_ins, svgs=filled)).html)

    def _stages(self) -> Iterator[Figures]:
        from popassess.reports.charts import figures

        yield from figures.draw(self.assessment, self.facts, self.findings)
