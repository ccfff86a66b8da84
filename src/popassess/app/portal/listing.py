"""Browsing the history."""

import math
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from popassess.app.portal.pages import page
from popassess.app.portal.security import Store
from popassess.history import Filter, Order, State

router = APIRouter()
PAGE_SIZE = 50


@router.get("/")
def browse(
    request: Request,
    history: Store,
    search: str = "",
    code: str = "",
    machine: str = "",
    case: str = "",
    state: State | Literal[""] = "",
    order: Order = "newest",
    number: Annotated[int, Query(alias="page", ge=1)] = 1,
) -> Response:
    where = Filter(code or None, None, machine or None, case or None, state or None, search)
    total = history.count(where)
    last = max(1, math.ceil(total / PAGE_SIZE))
    number = min(number, last)
    of_code = Filter(code=code or None)
    return page(
        request,
        "history",
        entries=history.entries(where, order=order, limit=PAGE_SIZE, offset=(number - 1) * PAGE_SIZE),
        total=total,
        number=number,
        last=last,
        filtered=where != Filter(),
        chosen={
            "search": search,
            "code": code,
            "machine": machine,
            "case": case,
            "state": state,
            "order": order,
        },
        codes=history.names("code"),
        machines=history.names("machine", of_code),
        cases=history.names("case", of_code),
    )
