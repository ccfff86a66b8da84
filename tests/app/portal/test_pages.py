import io
import re
import tempfile
from pathlib import Path

import pytest
from pypdf import PdfReader

from popassess.app.portal import listing
from popassess.core.settings import Branding
from popassess.metrics import assess
from popassess.service.publishing import publish
from tests.helpers.disk import room_for
from tests.helpers.made_profiles import mpi_run
from tests.helpers.reports import html_for_pdf
from tests.helpers.service import wait_until
from tests.helpers.stores import recorded, sign

__all__ = ["html_for_pdf"]

HOSTILE = '"><script>alert(1)</script>{{7*7}}'


def listed(answer):
    return re.findall(r'name="id" value="(\w+)"', answer.text)


def test_the_history_is_filtered_and_paged(ada, history, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 2)
    keys = [history.record(recorded(version=version)) for version in ("1.10", "1.9", "1.2")]
    history.record(recorded(code="other"))
    first = ada.get("/?code=imbalance&order=version")
    assert listed(first) == [keys[2], keys[1]]
    assert 'name="page" value="2">Next' in first.text
    assert listed(ada.get("/?code=imbalance&order=version&page=2")) == [keys[0]]
    assert "No assessment matches" in ada.get(f"/?state=sent&page={10**30}").text
    assert ada.get("/?order=best").status_code == 400


def test_names_stay_text_on_every_page(ada, history):
    names = {"code": HOSTILE, "machine": HOSTILE, "case": HOSTILE}
    old, new = (history.record(recorded(version=f"{HOSTILE}{n}", **names)) for n in (1, 2))
    history.reviews.save_notes(old, f"</textarea>{HOSTILE}", author="ada", seen=0)
    pages = ["/", f"/assessments/{old}", f"/assessments/{old}/notes", f"/comparison?id={old}&id={new}"]
    for answer in (*map(ada.get, pages), ada.get("/compare", params={"code": HOSTILE})):
        assert "&lt;script&gt;alert(1)&lt;/script&gt;{{7*7}}" in answer.text
        assert "<script" not in answer.text
        assert not re.search(r'(src|href|action)="(?!/[^/]|/"|data:)', answer.text)


def test_a_stored_report_is_served_without_rights(ada, history, tmp_path):
    (tmp_path / "report.html").write_text("<p>From another site</p>")
    (tmp_path / "report.pdf").write_bytes(b"%PDF")
    key = history.record(recorded(code='a"\r\nb/유체'), tmp_path)
    answer = ada.get(f"/assessments/{key}/report.html")
    assert answer.text == "<p>From another site</p>"
    assert answer.headers["content-security-policy"].startswith(
        "sandbox allow-popups allow-popups-to-escape-sandbox; default-src 'none'"
    )
    download = ada.get(f"/assessments/{key}/report.pdf")
    assert download.headers["content-disposition"] == 'inline; filename="assessment-a-b-1.0-draft.pdf"'


def test_two_editors_lose_no_text_and_nobody_signs_what_they_did_not_see(ada, history):
    key = history.record(recorded())
    history.reviews.save_notes(key, "# Summary\nTheirs.", author="grace", seen=0)
    clash = ada.submit(f"/assessments/{key}/notes", seen="0", text="# Summary\r\nMine.")
    assert clash.status_code == 409
    assert all(text in clash.text for text in ("grace", "Theirs.", "Mine."))
    assert ada.submit(f"/assessments/{key}/approve", seen="0").status_code == 409
    assert ada.submit(f"/assessments/{key}/approve", seen="1", recipients="owner").status_code == 400
    assert history.entry(key).state == "draft"


@pytest.mark.slow
def test_on_a_full_disk_a_report_can_be_read_and_typed_notes_come_back(ada, history):
    here = f"/assessments/{history.record(recorded())}"
    with room_for(0):
        refused = ada.submit(f"{here}/notes", seen="0", text="# Summary\nAn hour of work.")
    assert refused.status_code == 503
    assert all(text in refused.text for text in ("free space", "An hour of work."))
    with room_for(Path(history.database.location).stat().st_size):
        assert "Load balance" in ada.get(f"{here}/report.html").text


def test_without_temporary_files_the_page_says_so(ada, history, monkeypatch, tmp_path):
    key = history.record(recorded())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    assert "cannot use its temporary files" in ada.get(f"/assessments/{key}/report.pdf").text
    assert (
        "An hour of work."
        in ada.submit(f"/assessments/{key}/notes", seen="0", text="\0An hour of work.").text
    )


def test_a_report_that_cannot_be_rendered_says_why_in_its_frame(ada, history, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/report.html").write_text("{% if %}")
    key = history.record(recorded(), branding=Branding(templates=tmp_path / "own"))
    answer = ada.get(f"/assessments/{key}/report.html")
    assert (answer.status_code, "report.html" in answer.text) == (400, True)
    assert "frame-ancestors 'self'" in answer.headers["content-security-policy"]


def test_earlier_notes_can_be_read_again(ada, history):
    key = history.record(recorded())
    for seen, text in enumerate(("First thoughts.", "Second thoughts.")):
        history.reviews.save_notes(key, text, author="grace", seen=seen)
    assert "<pre>First thoughts.</pre>" in ada.get(f"/assessments/{key}/notes").text


def test_an_uncertain_delivery_can_be_confirmed(ada, history):
    key = history.record(recorded())
    sign(history, key, "owner@example.org")
    history.deliveries.settle(history.deliveries.claim(history.deliveries.due()[0]), "uncertain")
    ada.submit(re.search(r'action="([^"]*/confirm)"', ada.get(f"/assessments/{key}").text)[1])
    assert history.entry(key).state == "sent"


def test_a_series_of_one_leads_back_to_the_choice(ada, history):
    for machine in ("alpha", "beta"):
        history.record(recorded(machine=machine))
    answer = ada.get("/compare/series?by=version&code=imbalance&machine=beta")
    assert all(text in answer.text for text in ("needs two versions", 'value="beta" selected'))


def test_saving_the_same_notes_keeps_the_approval(ada, history):
    key = history.record(recorded())
    history.reviews.save_notes(key, "# Summary\nGood.", author="ada", seen=0)
    sign(history, key)
    ada.submit(f"/assessments/{key}/notes", seen="1", text="# Summary\r\nGood.")
    assert history.entry(key).state == "approved"
    ada.submit(f"/assessments/{key}/notes", seen="1", text="# Sumary\r\nBetter.")
    assert history.entry(key).state == "draft"
    assert "is not a known heading" in ada.get(f"/assessments/{key}").text


@pytest.mark.slow
def test_an_approval_outlasts_the_mail_servers_absence(ada, history, mail_server):
    key = history.record(recorded(), branding=Branding(organisation="Northern HPC"))
    here = f"/assessments/{key}"
    mail_server.stop()
    for _ in range(2):
        assert ada.submit(f"{here}/approve", seen="0", recipients="owner@example.org").status_code == 303
    wait_until(lambda: "The next try is after" in ada.get(here).text, "the attempt has failed")
    (approval,) = history.reviews.approvals(key)
    assert (approval.account, approval.signer) == ("ada", "Ada Example")
    mail_server.start()
    for _ in range(2):
        ada.submit(f"{here}/retry", recipient="owner@example.org")
        wait_until(lambda: history.entry(key).state == "sent", "it is sent")
    assert mail_server.attachments() == [ada.get(f"{here}/report.pdf").content]
    first_page = PdfReader(io.BytesIO(mail_server.attachments()[0])).pages[0].extract_text()
    assert "Ada Example" in first_page
    assert "northern hpc" in first_page.lower()
    assert "draft" not in first_page.lower()
    assert "Ada Example" in ada.get(f"{here}/report.html").text


def test_ticked_versions_and_series_are_compared_oldest_first(ada, history):
    new = history.record(recorded("regression/v2-4x1", version="1.10"))
    old = history.record(recorded(version="1.9"))
    target = f"/comparison?id={old}&id={new}"
    assert ada.get(f"/compare/ticked?id={new}&id={old}").headers["location"] == target
    assert ada.get("/compare/series?by=version&code=imbalance").headers["location"] == target
    assert all(text in ada.get(target).text for text in (">regression<", "apply_boundary", "+14."))
    assert ">unchanged<" in ada.get(f"{target}&threshold=20").text
    assert "two assessments or more" in ada.get("/compare/ticked").text
    apart = history.record(recorded("regression/v2-2x1"))
    assert "no point in common" in ada.get(f"/comparison?id={old}&id={apart}").text


def test_runs_of_unknown_size_are_compared_without_a_cost(ada, history):
    old, new = (history.record(assess([mpi_run([seconds], shape_known=False)])) for seconds in (1, 2))
    assert "– → –" in ada.get(f"/comparison?id={old}&id={new}").text


@pytest.mark.slow
def test_without_prefect_the_studies_page_says_so_and_keeps_the_form(ada):
    assert "No Prefect server is set" in ada.get("/runs").text
    answer = ada.submit("/runs", key="k", study="melt/study.yaml")
    assert answer.status_code == 400
    assert all(text in answer.text for text in ("is not a full path", 'value="melt/study.yaml"'))


@pytest.mark.slow
def test_text_for_other_results_is_signed_only_with_a_tick(ada, history, tmp_path, html_for_pdf):
    publish(recorded(), tmp_path / "out", Branding())
    (tmp_path / "out/notes.md").write_text("# Summary\nGood.")
    key = publish(recorded("regression/v2-4x1", version="1.1"), tmp_path / "out", Branding()).id
    here = f"/assessments/{key}"
    ada.submit(f"{here}/notes", seen="1", text="# Summary\r\nGood.\r\n# Conclusions\r\nNew text.")
    assert all(text in ada.get(here).text for text in ("from 1.28 to 1.47", 'name="acknowledge"'))
    assert ada.submit(f"{here}/approve", seen="2").status_code == 409
    assert history.entry(key).state == "draft"
    assert ada.submit(f"{here}/approve", seen="2", acknowledge="true").status_code == 303
    assert history.entry(key).state == "approved"
    assert "from 1.28 to 1.47" not in ada.get(here).text


def test_a_point_in_doubt_is_marked_in_the_listing_and_the_comparison(ada, history):
    new = recorded("regression/v2-4x1", version="1.1")
    in_doubt = new.model_copy(update={"points": (new.points[0].model_copy(update={"doubts": ("bounds",)}),)})
    old_id, new_id = map(history.record, (recorded(), in_doubt))
    assert ada.get("/").text.count("In doubt: bounds") == 1
    comparison = ada.get(f"/comparison?id={old_id}&id={new_id}").text
    assert all(text in comparison for text in ("<td>4x1†</td>", "† In doubt"))
