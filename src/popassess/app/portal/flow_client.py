"""The portal's way to Prefect, which reads its settings when it is imported. Most pages do without it."""

from functools import cache
from types import ModuleType

from popassess.flows.environment import configure_prefect


@cache
def flow_client() -> ModuleType:
    configure_prefect()
    from popassess.flows import client

    return client
