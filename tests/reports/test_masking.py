"""Secrets that the first release stored stay out of all that is shown."""

import pytest

from popassess.app.cli import main
from popassess.core.record import Notice
from popassess.history import History
from popassess.metrics.comparison import compare
from popassess.reports import output, summary_text, write_comparison, write_report
from tests.helpers.reports import series


def stored(secret):
    provenance = {"command": f"./solve --password {secret}", "build": f"make API_TOKEN={secret}2"}
    failure = Notice(code="missing_points", message=f"The log ends: login with {secret} failed.")
    return series(2).model_copy(update={"provenance": provenance, "warnings": (failure,)})


@pytest.mark.slow
def test_no_secret_reaches_a_report_a_comparison_or_the_mail(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "_to_pdf", str.encode)
    old, new = stored("hunter-old"), stored("hunter-new")
    assert "./solve --password ***" in write_report(old, tmp_path).html.read_text()
    assert "API_TOKEN=***" in write_comparison(compare(old, new), tmp_path).html.read_text()
    assert [file for file in tmp_path.rglob("*") if file.is_file() and b"hunter" in file.read_bytes()] == []
    assert "login with *** failed" in summary_text(old)


@pytest.mark.parametrize("form", ["table", "json"])
def test_nor_the_terminal(tmp_path, monkeypatch, capsys, form):
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path))
    with History.open() as history:
        ids = [history.record(stored(secret)) for secret in ("hunter-old", "hunter-new")]
    for arguments in (["compare", *ids], ["history", ids[0]]):
        with pytest.raises(SystemExit, match="0"):
            main([*arguments, f"--format={form}"])
        printed = "".join(capsys.readouterr())
        assert "hunter" not in printed
    assert "--password ***" in printed
