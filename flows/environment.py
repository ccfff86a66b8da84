"""Prefect's settings. It reads them from the environment when it is imported, so this comes first."""

import os
from urllib.request import getproxies

from popassess.support.files import home


def configure_prefect() -> None:
    """Turn telemetry off and keep Prefect's state in our home, unless the user has set otherwise."""
    defaults = {
        "DO_NOT_TRACK": "1",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "PREFECT_HOME": str(home() / "prefect"),
    }
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
    os.makedirs(os.environ["PREFECT_HOME"], mode=0o700, exist_ok=True)  # noqa: PTH103
    _keep_loopback_from_proxy()


def _keep_loopback_from_proxy() -> None:
    """Login nodes often set http_proxy, to which Prefect would send what is meant for a server of our own."""
    proxies = getproxies()
    exempt = [host.strip() for host in proxies.pop("no", "").split(",") if host.strip()]
    if proxies and exempt != ["*"]:
        hosts = dict.fromkeys([*exempt, "127.0.0.1", "localhost", "::1"])
        os.environ["no_proxy"] = ",".join(hosts)  # this spelling overrides NO_PROXY
