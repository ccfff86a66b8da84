"""Comparing versions or machines."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from popassess import reports
from popassess.app.portal.listing import Viewed, chosen_name, listing_page, remember
from popassess.app.portal.pages import go_to, page, pdf
from popassess.app.portal.security import SANDBOX_HEADERS, Store
from popassess.core.comparison import BUILD_FACTS, Axis, Comparison
from popassess.core.errors import InputError
from popassess.history import Filter, History
from popassess.metrics.comparison import MAX_ASSESSMENTS, THRESHOLD, compare
from popassess.reports.masking import masked_comparison
from popassess.service.stored_reports import comparison_pdf

router = APIRouter()


@dataclass(frozen=True)
class Selection:
    """The assessments that an address names, in its order."""

    history: Store
    id: Annotated[tuple[str, ...], Query(max_length=MAX_ASSESSMENTS)] = ()
    threshold: Annotated[float, Query(ge=0, le=1000)] = THRESHOLD * 100  # per cent

    def __post_init__(self) -> None:
        if len(self.id) < 2:
            raise InputError("A comparison needs two assessments or more.", "Tick them in the history.")

    def comparison(self) -> Comparison:
        return masked_comparison(compare(*map(self.history.get, self.id), threshold=self.threshold / 100))


Selected = Annotated[Selection, Depends()]


@router.get("/compare")
def choose(request: Request, history: Store, code: str | None = None) -> Response:
    problem = InputError("Choose a code first.") if code == "" else None
    return _choice_page(request, history, Filter(chosen_name(code)), problem=problem)


@router.get("/compare/series")
def series(
    request: Request,
    history: Store,
    by: Axis,
    code: str = "",
    version: str = "",
    machine: str = "",
    case: str = "",
) -> Response:
    where = Filter(chosen_name(code) or "", chosen_name(version), chosen_name(machine), chosen_name(case))
    try:
        entries = history.series(where, by)
        if len(entries) < 2:
            raise InputError(f"A series needs two {by}s, and this choice has {len(entries)}.")
    except InputError as error:
        return _choice_page(request, history, where, status=400, problem=error)
    return go_to(request, "/comparison", id=[entry.id for entry in entries[-MAX_ASSESSMENTS:]])


@router.get("/compare/ticked")
def ticked(request: Request, history: Store, view: Viewed) -> Response:
    """Ticks have no order, so the oldest version comes first."""
    if not 2 <= len(view.ticks) <= MAX_ASSESSMENTS:
        problem = InputError("A comparison needs two assessments or more.", f"Tick up to {MAX_ASSESSMENTS}.")
        return listing_page(request, history, view, status=400, problem=problem)
    entries = history.by_version(sorted(map(history.entry, view.ticks), key=lambda entry: entry.recorded_at))
    return remember(request, go_to(request, "/comparison", id=[entry.id for entry in entries]), view)


@router.get("/comparison")
def show(request: Request, history: Store, picked: Selected) -> Response:
    comparison = picked.comparison()
    builds = {
        name: [each.provenance.get(key, "") for each in comparison.assessments]
        for key, name in BUILD_FACTS.items()
    }
    return page(
        request,
        "comparison",
        comparison=comparison,
        ids=picked.id,
        entries=list(map(history.entry, picked.id)),
        builds={name: values for name, values in builds.items() if len(set(values)) > 1},
        threshold=f"{picked.threshold:g}",
    )


@router.get("/comparison/trend.svg")
def trend_chart(picked: Selected) -> Response:
    chart = reports.trend_svg(picked.comparison())
    if chart is None:
        raise HTTPException(404, "These assessments have no trend.")
    return Response(chart, media_type="image/svg+xml", headers=SANDBOX_HEADERS)


@router.get("/comparison.pdf")
def document(history: Store, picked: Selected) -> Response:
    comparison = picked.comparison()
    old, new = (history.entry(picked.id[place]).id for place in comparison.ends)
    content = comparison_pdf(history, comparison, old, new)
    return pdf(content, "comparison", comparison.new.code, comparison.old_side.name, comparison.new_side.name)


def _choice_page(request: Request, history: History, chosen: Filter, **context: Any) -> Response:
    of_code = Filter(code=chosen.code)
    return page(
        request,
        "compare",
        code=chosen.code,
        chosen=chosen,
        codes=history.names("code"),
        versions=[] if chosen.code is None else history.names("version", of_code),
        machines=history.names("machine", of_code),
        cases=history.names("case", of_code),
        **context,
    )
