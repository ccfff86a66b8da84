"""Prefect's embedded server, in a process of its own because Prefect reads its settings once."""

import os
import subprocess
import sys

import pytest

CLIENT = """
import gc, os, sqlite3, threading
from pathlib import Path
import httpx
from popassess.core.study_folder import StudyFolder
from popassess.flows.embedded import prefect_server

gc.disable()
with prefect_server(StudyFolder(Path("out"))):
    password = tuple(os.environ["PREFECT_API_AUTH_STRING"].split(":"))
    api = httpx.Client(base_url=os.environ["PREFECT_API_URL"], auth=password, timeout=600)
    print(api.post("flows/", json={"name": "stranger"}, auth=None).status_code)
    flow = api.post("flows/", json={"name": "study"}).json()["id"]
    run = api.post("flow_runs/", json={"flow_id": flow}).json()["id"]

    database = os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"].partition(":///")[2]
    writer = sqlite3.connect(database, timeout=600, check_same_thread=False)
    writer.execute("BEGIN IMMEDIATE")
    threading.Timer(0.5, writer.rollback).start()
    print(api.patch(f"flow_runs/{run}/labels", json={"code": "heat"}).status_code)
gc.freeze()
"""


@pytest.mark.slow
def test_a_request_needs_only_the_password_and_waits_for_another_writer(tmp_path):
    settings = {"PREFECT_API_URL": "", "PREFECT_SERVER_CSRF_PROTECTION_ENABLED": "true"}
    done = subprocess.run(
        [sys.executable, "-c", CLIENT],
        cwd=tmp_path,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["401", "204"], done.stderr
