"""Prefect's settings. It reads them from the environment when it is imported, so this comes first."""

import os
from pathlib import Path
from urllib.request import getproxies

from popassess.support.home import home
from popassess.support.permissions import make_folder

DATABASE_FILE = "prefect.db"
_DATABASE_CHOICES = [
    f"PREFECT_{part}_DATABASE_{setting}"
    for part in ("SERVER", "API")
    for setting in ("CONNECTION_URL", "DRIVER", "NAME")
]


def configure_prefect() -> None:
    """Turn telemetry off and keep Prefect's state in our home, unless the user has set otherwise."""
    defaults = {
        "DO_NOT_TRACK": "1",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        # In memory, a restart would lose the lease of a deployment's slot, and leave the slot taken.
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
        # By default each state of a task is a transaction of its own, which a large study outruns.
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
        "PREFECT_HOME": str(home() / "prefect"),
    }
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
    prefect_home = Path(os.environ["PREFECT_HOME"]).expanduser().absolute()
    os.environ["PREFECT_HOME"] = str(prefect_home)
    make_folder(prefect_home.parent)
    # Private even in a shared home: whoever can write its database can run commands.
    prefect_home.mkdir(0o700, exist_ok=True)
    _keep_loopback_from_proxy()


def database_settings(sqlite_database: str) -> dict[str, str]:
    """For a server of our own. Empty if the user has chosen a database."""
    if any(map(os.environ.get, _DATABASE_CHOICES)):
        return {}
    return {"PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{sqlite_database}"}


def _keep_loopback_from_proxy() -> None:
    """Login nodes often set http_proxy, to which Prefect would send what is meant for a server of our own."""
    proxies = getproxies()
    exempt = [host.strip() for host in proxies.pop("no", "").split(",") if host.strip()]
    if proxies and exempt != ["*"]:
        hosts = dict.fromkeys([*exempt, "127.0.0.1", "localhost", "::1"])
        os.environ["no_proxy"] = ",".join(hosts)  # this spelling overrides NO_PROXY
