"""A real `popassess serve` on loopback, over the sandbox Slurm."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from tests.helpers.paths import ROOT

SANDBOX_SITE = (ROOT / "deployments/site-sandbox.yaml").read_text()


def free_port():
    """Below the sandbox Slurm's ports, and those that any outgoing connection may take before we listen."""
    while True:
        port = random.SystemRandom().randrange(10_000, 20_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def wait_until(condition, what, seconds=300):
    """Give the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.3)
    return value


def descendants(pid):
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()
    return [found for child in map(int, children) for found in (child, *descendants(child))]


def command_of(pid):
    """Empty once the process has ended."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ")
    return ""


@dataclass
class Service:
    """`env` gives a command the same history. `start` again after `stop` uses the same state and ports."""

    folder: Path
    variables: dict
    port: int = field(default_factory=free_port)
    prefect_port: int = field(default_factory=free_port)
    process: subprocess.Popen | None = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def env(self):
        return {
            "POPASSESS_HOME": str(self.folder / "home"),
            "PREFECT_API_URL": f"http://127.0.0.1:{self.prefect_port}/api",
            "PREFECT_API_AUTH_STRING": "test:password",
            "PREFECT_SERVER_UI_ENABLED": "false",
            **self.variables,
        }

    @property
    def site(self):
        return self.folder / "site.yaml"

    def start(self):
        self.site.write_text(SANDBOX_SITE)
        options = ["--site", self.site, "--port", str(self.port), "--prefect-port", str(self.prefect_port)]
        signals = ["--default-signal=HUP", "--ignore-signal=INT"]  # as after `serve &` in a script
        log = self.folder / "serve.log"
        with log.open("w") as file:
            self.process = subprocess.Popen(
                ["env", *signals, sys.executable, "-m", "popassess", "serve", *options],
                env={**os.environ, **self.env},
                stdout=file,
                stderr=subprocess.STDOUT,
            )
        wait_until(lambda: self.process.poll() is not None or "Portal:" in log.read_text(), "it serves")
        assert self.process.poll() is None, log.read_text()
        self._unschedule_upkeep()

    def _unschedule_upkeep(self):
        """One that came by the clock would displace the one that a test asks for, or do its work."""
        tend = self.prefect("GET", "deployments/name/tend/sandbox")
        (schedule,) = tend["schedules"]
        self.prefect("DELETE", f"deployments/{tend['id']}/schedules/{schedule['id']}")

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(120)

    def prefect(self, method, route, body=None):
        """Call Prefect's REST API."""
        url = f"{self.env['PREFECT_API_URL']}/{route}"
        transport = httpx.HTTPTransport(retries=3, verify=False)  # plain HTTP, and certificates load slowly
        with httpx.Client(auth=("test", "password"), timeout=60, transport=transport) as client:

            def answer():
                response = client.request(method, url, json=body)
                return response.status_code != 503 and response  # 503: its SQLite is busy

            response = wait_until(answer, "Prefect answers").raise_for_status()
            return response.json() if response.content else None


@contextlib.contextmanager
def running_service(folder, variables):
    """`variables` are those of the sandbox Slurm, and any others, such as a mail server's."""
    service = Service(folder, variables)
    try:
        service.start()
        yield service
    finally:
        if service.process and service.process.poll() is None:
            assert service.stop() == 0
