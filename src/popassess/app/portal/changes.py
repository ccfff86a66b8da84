"""What became of the notes since a browser first showed them, so that nobody signs or overwrites it unseen.

A form names the revision that it showed. Going back loads the form anew, so a cookie names it too.
Either moves on only when its user saves or signs, after confirming that they have read the changes.
"""

import difflib
from dataclasses import dataclass
from itertools import islice
from typing import Annotated

from fastapi import Depends, Form, Request, Response

from popassess.app.portal.security import set_cookie
from popassess.history import History
from popassess.history.reviews import Notes

_COOKIE = "popassess_seen"


@dataclass(frozen=True)
class Changes:
    editors: list[str]
    lines: list[str]  # of a unified diff; none if only an image changed


def _confirmed(seen: Annotated[int, Form()], read: Annotated[int | None, Form()] = None) -> int:
    return seen if read is None else read


Seen = Annotated[int, Depends(_confirmed)]


def seen_before(request: Request, latest: Notes) -> int:
    held = request.cookies.get(_COOKIE, "")
    return min(int(held[:9]), latest.revision) if held.isdecimal() else latest.revision


def remember_seen(request: Request, response: Response, key: str, revision: int) -> Response:
    set_cookie(request, response, _COOKIE, str(revision), f"/assessments/{key}")
    return response


def changes_since(history: History, key: str, seen: int, latest: Notes) -> Changes | None:
    if seen == latest.revision:
        return None
    revisions = history.reviews.revisions(key)
    old = next((each.text for each in revisions if each.revision == seen), "")
    later = [each for each in revisions if seen < each.revision <= latest.revision] or [latest]
    editors = dict.fromkeys(each.author or "someone working in the folder" for each in later)
    diff = difflib.unified_diff(old.splitlines(), latest.text.splitlines(), lineterm="")
    return Changes(list(editors), list(islice(diff, 3, None)))  # after the files' names and the first @@
