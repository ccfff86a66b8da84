"""The portal alone, in a process of its own, as its systemd unit starts it."""

import contextlib
import os
import re
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import httpx
from argon2 import PasswordHasher, profiles

from popassess.app.portal.security import COOKIE
from popassess.history import History, staff
from tests.helpers.paths import ROOT

PASSWORD = "correct horse battery"
PROXY_SECRET = "a-secret-of-the-proxy-and-the-portal"


@dataclass(frozen=True)
class Portal:
    url: str
    home: Path
    history: History
    process: subprocess.Popen

    def new_session(self):
        return self.history.staff.log_in("ada", PASSWORD)

    def submit(self, path, **fields):
        """Send a form without a browser."""
        with httpx.Client(base_url=self.url, cookies={COOKIE: self.new_session()}, timeout=300) as ada:
            csrf = re.search(r'name="csrf" value="(\w+)"', ada.get("/login").text)[1]
            return ada.post(path, data={"csrf": csrf, **fields})

    def admit(self, browser):
        cookie = {"name": COOKIE, "value": self.new_session(), "url": self.url}
        browser.driver.execute_cdp_cmd("Network.setCookie", cookie)

    def end_session(self, browser):
        self.history.staff.log_out(browser.cookies()[COOKIE])


@contextlib.contextmanager
def running_portal(home, database_url, variables):
    (home / "cache").symlink_to(ROOT / "build/test-cache")
    settings = {"HOME": str(home), "DATABASE_URL": database_url, "PROXY_SECRET": PROXY_SECRET}
    env = os.environ | variables | {f"POPASSESS_{name}": value for name, value in settings.items()}
    command = [sys.executable, "-m", "uvicorn", "--factory", "popassess.app.portal:create_app"]
    with History.open(database_url) as history:
        with mock.patch.object(staff, "_hasher", PasswordHasher.from_parameters(profiles.CHEAPEST)):
            history.staff.save("ada", full_name="Ada Example", password=PASSWORD)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            url, number = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
            process = subprocess.Popen(
                [*command, f"--fd={number}", "--log-level=warning"], env=env, pass_fds=[number]
            )
        try:
            httpx.get(f"{url}/login", timeout=300).raise_for_status()
            yield Portal(url, home, history, process)
        finally:
            process.kill()
            process.wait()
