"""Prefect's settings. It reads them from the environment when it is imported, so this comes first."""

import os

from ..core.files import home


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
