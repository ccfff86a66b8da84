"""Brings the service up, watches it, and takes it down."""

import gc
import ipaddress
import os
import re
import secrets
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from importlib import resources
from pathlib import Path

import httpx
import uvicorn

from popassess.app.serving.children import Children
from popassess.app.terminal import err
from popassess.core.errors import InputError, PopassessError
from popassess.experiments.config.site import load_site
from popassess.experiments.state.process_lock import LockHeldError, ProcessLock
from popassess.flows.environment import DATABASE_FILE, configure_prefect, database_settings
from popassess.support.home import home, make_home

_START_TIMEOUT_S = 300


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @property
    def is_loopback(self) -> bool:
        return ipaddress.ip_address(self._resolved()[1][0]).is_loopback

    @property
    def url(self) -> str:
        host = socket.getfqdn() if self.host in {"0.0.0.0", "::"} else self.host
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    def listen(self) -> socket.socket:
        family, address = self._resolved()
        try:
            return socket.create_server(address, family=family)
        except OSError as error:
            raise InputError(
                f"Cannot listen on {self.host}, port {self.port}: {os.strerror(error.errno or 0)}.",
                "Choose other ports with --port and --prefect-port.",
            ) from None

    def _resolved(self) -> tuple[socket.AddressFamily, tuple[str, int]]:
        try:
            family, *_, address = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)[0]
        except (OSError, UnicodeError) as error:
            raise InputError(f"--host {self.host!r} is not an address of this machine: {error}.") from None
        return family, (str(address[0]), self.port)


def serve(portal: Address, prefect: Address, site_file: Path | None) -> None:
    """Returns after SIGINT, SIGTERM or SIGHUP. Studies that were under way go on at the next start."""
    _require_credentials(portal)
    cluster = re.sub(r"[^\w.-]+", "-", load_site(site_file).machine)
    # After `serve &`, the children would inherit an ignored SIGINT, with which the worker stops itself.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    with _only_service(), portal.listen() as listener, Children(home() / "logs") as children:
        prefect.listen().close()
        _export_settings(portal, prefect, cluster, site_file)
        try:
            _start_prefect(children, prefect, cluster)
            _run_portal(children, listener, f"Portal: {portal.url}\nPrefect: {prefect.url}")
        except KeyboardInterrupt:
            err.print("Stopping. Slurm jobs go on, and their studies resume at the next start.")
        finally:
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)  # an impatient second one would orphan the children


@contextmanager
def _only_service() -> Iterator[None]:
    """Two would share one database, also when they run on different login nodes."""
    with ExitStack() as stack:
        try:
            stack.enter_context(ProcessLock.named(make_home() / "serve").held())
        except LockHeldError as holder:
            raise InputError(
                f"Another `popassess serve` is using {home()} ({holder}).",
                "Stop it, or give this one a POPASSESS_HOME of its own.",
            ) from None
        yield


def _require_credentials(portal: Address) -> None:
    from popassess.app.portal import has_credentials

    if portal.is_loopback:
        return
    if not os.environ.get("PREFECT_API_AUTH_STRING") or not has_credentials():
        raise InputError(
            f"{portal.host} is not a loopback address, and the service has no credentials for it.",
            "Set PREFECT_API_AUTH_STRING=user:password, and add an account with `popassess staff add`.",
        )


def _export_settings(portal: Address, prefect: Address, cluster: str, site_file: Path | None) -> None:
    configure_prefect()
    password = os.environ.get("PREFECT_API_AUTH_STRING") or _own_password()
    os.environ.update(
        POPASSESS_HOME=str(home()),
        POPASSESS_CLUSTER=cluster,
        PREFECT_API_URL=f"{prefect.url}/api",
        PREFECT_API_AUTH_STRING=password,
        PREFECT_SERVER_API_AUTH_STRING=password,
    )
    if site_file:
        os.environ["POPASSESS_SITE"] = str(site_file.absolute())
    os.environ.setdefault("POPASSESS_PORTAL_URL", portal.url)
    os.environ.setdefault("PREFECT_SERVER_UI_API_URL", "/api")  # so that the UI also works through a tunnel
    os.environ.setdefault("PREFECT_SERVER_UI_STATIC_DIRECTORY", str(Path(os.environ["PREFECT_HOME"], "ui")))
    os.environ.setdefault("PREFECT_WORKER_QUERY_SECONDS", "3")


def _own_password() -> str:
    """Every user of a login node reaches its loopback, and whoever reaches Prefect can run commands."""
    file = home() / "prefect-password"
    if not file.exists() or not file.stat().st_size:  # a full disk leaves it empty
        file.touch(mode=0o600)
        file.write_text(f"popassess:{secrets.token_urlsafe()}", encoding="utf-8")
    err.print(f"The password for Prefect's UI and API is in {file}.")
    return file.read_text(encoding="utf-8").strip()


def _start_prefect(children: Children, address: Address, cluster: str) -> None:
    err.print("Starting Prefect's server")
    children.start(
        "Prefect server",
        ["server", "start", "--host", address.host, "--port", str(address.port)],
        cwd=Path(os.environ["PREFECT_HOME"]),
        # Prefect always turns SQLite's WAL on, whose index is a memory-mapped file that network file systems
        # do not keep coherent. This keeps the index in the server's own memory, and locks others out.
        settings=database_settings(f"file:{DATABASE_FILE}?vfs=unix-excl&uri=true"),
    )
    deadline = time.monotonic() + _START_TIMEOUT_S
    while not _answers(f"{address.url}/api/health"):
        children.check()
        if time.monotonic() > deadline:
            raise PopassessError(
                f"Prefect's server did not answer at {address.url}.", f"See {home() / 'logs'}."
            )
        time.sleep(0.3)

    err.print(f"Deploying the flows of {cluster}")
    children.run("work pool", ["work-pool", "create", "--type", "process", "--overwrite", "--", cluster])
    with resources.as_file(resources.files("popassess.deployments") / "prefect.yaml") as file:
        children.run("deployment", ["deploy", "--all", "--prefect-file", str(file)])

    from popassess.flows.recovery import recover_runs

    recover_runs(cluster, grace=timedelta(0))  # there is no worker yet to wait for
    children.start("worker", ["worker", "start", "--pool", cluster])


def _answers(url: str) -> bool:
    try:
        return httpx.get(url).is_success
    except httpx.HTTPError:
        return False


def _run_portal(children: Children, listener: socket.socket, addresses: str) -> None:
    from popassess.app.portal import create_app, has_credentials

    gc.collect()  # commands put off their first collection, and until then the garbage of PDFs piles up
    server = uvicorn.Server(uvicorn.Config(create_app(), log_level="warning", timeout_graceful_shutdown=5))
    thread = threading.Thread(target=server.run, args=([listener],))  # signals stay with the main thread
    thread.start()
    try:
        if not has_credentials():
            err.print("Nobody can log in yet: add an account with `popassess staff add NAME`.")
        print(addresses, flush=True)
        while thread.is_alive():
            children.check()
            time.sleep(0.5)
        raise PopassessError("The portal stopped; its messages are above.")
    finally:
        server.should_exit = True
        thread.join()
