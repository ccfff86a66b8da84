"""The portal's pages over a large history."""

import secrets
from functools import partial

from fastapi.testclient import TestClient

from benchmarks.many_assessments import filled_history, milliseconds
from benchmarks.measure import Comparison
from popassess.app.portal import Settings, create_app
from popassess.app.portal.security import PROXY_SECRET_HEADER
from popassess.history import Filter, History


def run() -> list[Comparison]:
    settings = Settings(database_url=filled_history(), proxy_secret=secrets.token_hex())
    with History.open(settings.database_url) as history:
        history.staff.save("bench")
        ids = [entry.id for entry in history.series(Filter(code="code42", machine="machine0"))]
    pages = {
        "history": "/",
        "history's last page by version": "/?order=version&page=200",
        "search": "/?search=code4+machine2",
        "assessment": f"/assessments/{ids[0]}",
        "notes": f"/assessments/{ids[0]}/notes",
        "stored report": f"/assessments/{ids[0]}/report.html",
        "choice of a series": "/compare?code=code42",
        "comparison of two": f"/comparison?id={ids[0]}&id={ids[1]}",
        f"comparison of {len(ids)}": f"/comparison?id={'&id='.join(ids)}",
    }
    headers = {PROXY_SECRET_HEADER: settings.proxy_secret, settings.proxy_user_header: "bench"}
    with TestClient(create_app(settings), headers=headers, follow_redirects=False) as client:

        def load(path: str) -> None:
            client.get(path).raise_for_status()

        return [
            Comparison(f"portal, {name}", "ms", milliseconds(partial(load, path)), "budget", 300, 1)
            for name, path in pages.items()
        ]
