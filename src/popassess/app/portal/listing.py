"""Browsing the history."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response

from popassess.app.portal.pages import LISTING_COOKIE, UNNAMED, page, query_text
from popassess.app.portal.security import Store, set_cookie
from popassess.history import Filter, History, Order, State

router = APIRouter()
PAGE_SIZE = 50


@dataclass(frozen=True)
class View:
    """What the list shows. It is one form, so that filtering and paging keep the ticks."""

    search: str = ""
    code: str = ""
    machine: str = ""
    case: str = ""
    state: State | Literal[""] = ""
    order: Order = "newest"
    page: Annotated[int, Query(ge=1)] = 1
    id: Annotated[tuple[str, ...], Query()] = ()

    @property
    def ticks(self) -> list[str]:
        return list(dict.fromkeys(self.id))

    @property
    def where(self) -> Filter:
        code, machine, case = map(chosen_name, (self.code, self.machine, self.case))
        return Filter(code, None, machine, case, self.state or None, self.search)


Viewed = Annotated[View, Depends()]


def chosen_name(value: str | None) -> str | None:
    """What a list of names sent, for a `Filter`."""
    return "" if value == UNNAMED else value or None


@router.get("/")
def browse(request: Request, history: Store, view: Viewed) -> Response:
    return listing_page(request, history, view)


def listing_page(request: Request, history: History, view: View, **context: Any) -> Response:
    total = history.count(view.where)
    last = max(1, math.ceil(total / PAGE_SIZE))
    view = replace(view, page=min(view.page, last))
    of_code = Filter(code=view.where.code)
    response = page(
        request,
        "history",
        entries=history.entries(
            view.where, order=view.order, limit=PAGE_SIZE, offset=(view.page - 1) * PAGE_SIZE
        ),
        total=total,
        last=last,
        filtered=view.where != Filter(),
        view=view,
        codes=history.names("code"),
        machines=history.names("machine", of_code),
        cases=history.names("case", of_code),
        listing=_query(view),
        **context,
    )
    return remember(request, response, view)


def remember(request: Request, response: Response, view: View) -> Response:
    """The header's link then leads back to this view."""
    set_cookie(request, response, LISTING_COOKIE, _query(view))
    return response


def _query(view: View) -> str:
    return query_text({name: value for name, value in vars(view).items() if value != getattr(View, name)})
