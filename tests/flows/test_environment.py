import os
import socket

import httpx
import pytest

from popassess.flows.environment import configure_prefect
from tests.helpers.service import free_port


@pytest.mark.parametrize("exempt", [{}, {"NO_PROXY": "example.org"}, {"no_proxy": "*"}])
def test_requests_to_loopback_do_not_go_to_the_login_nodes_proxy(monkeypatch, tmp_path, exempt):
    proxy = {"http_proxy": f"http://127.0.0.1:{free_port()}"}
    monkeypatch.setattr(os, "environ", {"POPASSESS_HOME": str(tmp_path), **proxy, **exempt})
    configure_prefect()
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(httpx.ReadTimeout):
        httpx.get(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=httpx.Timeout(60, read=0.01))
    assert all(hosts in os.environ["no_proxy"] for hosts in exempt.values())
