"""The manual's lines on a real nginx, in front of the portal on PostgreSQL."""

import io
import os
import re
import shutil
import subprocess
import zipfile

import httpx
import pytest

from tests.helpers.manual import blocks
from tests.helpers.portal import PROXY_SECRET
from tests.helpers.service import free_port, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("portal")]


@pytest.fixture
def client(portal, tmp_path):
    if not (nginx := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("nginx is not installed")
    (tmp_path / "staff").write_text("ada:{PLAIN}hers\nstudent:{PLAIN}theirs\n")
    (location,) = blocks("docs/portal.md", "nginx")
    own = {
        "http://127.0.0.1:8400": portal.url,
        "the secret": PROXY_SECRET,
        "/etc/nginx/staff.htpasswd": "staff",
    }
    for shown, ours in own.items():
        assert shown in location
        location = location.replace(shown, ours)
    folders = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    address = f"127.0.0.1:{free_port()}"
    (tmp_path / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}\n"
        f"http {{ access_log off; {folders} server {{ listen {address};\n{location} }} }}"
    )
    server = subprocess.Popen([nginx, "-p", tmp_path, "-c", tmp_path / "nginx.conf", "-e", "stderr"])
    try:
        wait_until(lambda: (tmp_path / "nginx.pid").exists() or server.poll() is not None, "nginx listens")
        assert server.poll() is None
        with httpx.Client(base_url=f"http://{address}", auth=("ada", "hers"), timeout=300) as ada:
            yield ada
    finally:
        server.kill()
        server.wait()


def test_the_proxy_names_the_user_and_lets_an_upload_through(client):
    assert client.get("/", auth=("ada", "a guess")).status_code == 401
    assert client.get("/", auth=("student", "theirs"), headers={"X-Remote-User": "ada"}).status_code == 403
    form = client.get("/uploads").text
    assert "Ada Example" in form

    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        zipped.writestr("padding", bytes(3_000_000))  # past nginx's default limit, and that of a form
        zipped.writestr("../beside", "")
    fields = dict(re.findall(r'name="(csrf|key)" value="(\w+)"', form))
    first, second = (
        client.post("/uploads", data=fields, files={"file": ("runs.zip", archive.getvalue())})
        for _ in range(2)
    )
    assert first.headers["location"] == second.headers["location"]
    page = wait_until(
        lambda: "refresh" not in (text := client.get(first.headers["location"]).text) and text, "it has ended"
    )
    assert "would leave its folder" in page
