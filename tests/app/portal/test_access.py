import re

import pytest

from popassess.app.portal import Settings, create_app, has_credentials
from popassess.app.portal.security import COOKIE, MAX_FORM_BYTES, PROXY_SECRET_HEADER
from popassess.core.errors import InputError
from tests.helpers.stores import recorded

PUBLIC = {"/login", "/logout", "/portal.css"}
SECRET = "s" * 32


@pytest.fixture
def routes(history):
    """Every method and path that the application declares, filled in with an assessment that exists."""
    key = history.record(recorded(code="secret-code"))
    found = [
        (method.upper(), re.sub(r"{\w+}", "1", path.replace("{key}", key)))
        for path, methods in create_app().openapi()["paths"].items()
        for method in methods
    ]
    assert len(found) > 20
    return found


def test_every_route_needs_a_login(visitor, routes):
    client = visitor()
    client.headers["X-Remote-User"] = "ada"  # no proxy is configured
    form = {"csrf": client.token(), "seen": "0", "key": "k", "study": "/s.yaml"}
    for method, path in routes:
        if path not in PUBLIC:
            answer = client.request(method, path, data=form if method == "POST" else None)
            assert (answer.status_code, answer.text) == (303, ""), path
            assert answer.headers["location"].startswith("/login")
    assert {client.get(path).status_code for path in ("/docs", "/redoc", "/openapi.json")} == {404}


def test_every_form_needs_the_token_of_its_own_session(ada, visitor, routes):
    for path in (path for method, path in routes if method == "POST"):
        for form in ({}, {"csrf": "ä"}, {"csrf": visitor().token()}):
            assert ada.post(path, data={"seen": "0", **form}).status_code == 403, path
        planted = ada.post(path, data={"csrf": ada.token()}, headers={"Sec-Fetch-Site": "same-site"})
        assert planted.status_code == 403


def test_logging_in_and_out(visitor):
    client = visitor()
    wanted = client.get("/compare?code=a%20b").headers["location"]
    assert 'value="/compare?code=a%20b"' in client.get(wanted).text
    assert client.log_in(password="wrong").status_code == client.log_in(name="nobody").status_code == 401
    before = client.cookies[COOKIE]
    answer = client.log_in(next="/compare")
    assert answer.headers["location"] == "/compare"
    assert {"HttpOnly", "SameSite=lax"} <= set(answer.headers["set-cookie"].split("; "))
    assert client.cookies[COOKIE] != before
    assert client.get("/").status_code == 200
    client.submit("/logout")
    assert client.get("/").status_code == 303


@pytest.mark.parametrize(
    "elsewhere", ["//example.org", "/\\example.org", "https://example.org", "/\t/example.org"]
)
def test_a_login_leads_only_to_our_own_pages(visitor, elsewhere):
    assert visitor().log_in(next=elsewhere).headers["location"] == "/"


def test_the_proxy_is_trusted_only_with_its_secret_and_only_for_staff(visitor, history):
    client = visitor(proxy_secret=SECRET)
    history.staff.save("grace")
    history.staff.save("left", disabled=True)

    def status(secret, *names):
        return client.get(
            "/", headers=[(PROXY_SECRET_HEADER, secret), *(("X-Remote-User", n) for n in names)]
        ).status_code

    assert status(SECRET, "Grace") == 200
    assert (
        status("", "grace")
        == status("x" * 32, "grace")
        == status(SECRET)
        == status(SECRET, "ada", "grace")
        == 303
    )
    assert status(SECRET, "student") == status(SECRET, "left") == 403
    with pytest.raises(InputError, match="POPASSESS_PROXY_SECRET"):
        Settings(proxy_secret="short")


def test_credentials_exist_when_someone_can_log_in(history, monkeypatch):
    assert has_credentials()
    history.staff.save("ada", disabled=True)
    history.staff.save("grace")
    assert not has_credentials()
    monkeypatch.setenv("POPASSESS_PROXY_SECRET", SECRET)
    assert has_credentials()


def test_below_a_path_of_an_https_site(visitor):
    answer = visitor(url="https://hpc.example.org/pop/").get("/pop/compare")
    assert answer.headers["location"] == "/pop/login?next=%2Fcompare"
    assert {"Secure", "Path=/pop"} <= set(answer.headers["set-cookie"].split("; "))


def test_a_huge_form_is_refused_unread(visitor):
    assert visitor().post("/login", data={"name": "x" * MAX_FORM_BYTES}).status_code == 413


def test_downloads_cannot_leave_the_store(ada, history):
    key = history.record(recorded())
    for path in (
        "/assessments/..%2F..%2Fhistory.sqlite/report.pdf",
        f"/assessments/{key}/..%2Fhistory.sqlite",
        f"/assessments/{key}/notes.md",
        f"/assessments/{key}/approvals/1.pdf",
        "/comparison?id=%2Ftmp&id=.",
    ):
        assert ada.get(path).status_code == 404, path


def test_only_staff_may_upload_and_only_up_to_the_limit(visitor, ada):
    assert visitor().post("/uploads", files={"file": bytes(MAX_FORM_BYTES)}).status_code == 401
    refused = ada.post("/uploads", headers={"Content-Length": str(3 * 10**9)})
    assert (refused.status_code, "larger than 2 GB" in refused.text) == (413, True)
