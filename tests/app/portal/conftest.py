import re

import pytest
from argon2 import PasswordHasher, profiles
from fastapi.testclient import TestClient

from popassess.app.portal import Settings, create_app
from popassess.history import History, staff
from tests.helpers.mail_server import mail_server

__all__ = ["mail_server"]


class Visitor(TestClient):
    password = "correct horse battery"

    def token(self):
        return re.search(r'name="csrf" value="(\w+)"', self.get("/login").text)[1]

    def submit(self, path, **fields):
        return self.post(path, data={"csrf": self.token(), **fields})

    def log_in(self, **fields):
        return self.submit("/login", **{"name": "ada", "password": self.password, **fields})


@pytest.fixture
def history(tmp_path, monkeypatch):
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path))
    monkeypatch.setattr(staff, "_hasher", PasswordHasher.from_parameters(profiles.CHEAPEST))
    with History.open() as opened:
        opened.staff.save("ada", full_name="Ada Example", password=Visitor.password)
        yield opened


@pytest.fixture
def visitor(history):
    def make(**settings):
        return Visitor(create_app(Settings(**settings)), follow_redirects=False)

    return make


@pytest.fixture
def ada(visitor):
    with visitor() as client:
        assert client.log_in().status_code == 303
        yield client
