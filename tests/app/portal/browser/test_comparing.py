"""Choosing what to compare, and finding the way back."""

import pytest
from selenium.webdriver.support.select import Select

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("portal")]


def test_ticked_commits_go_by_date_and_the_list_is_as_it_was_left(browser, portal, record):
    keys = {record(version="f3a9c1d"), record(version="0b1c2d3", seconds=2)}
    browser.driver.get(f"{portal.url}/?code={record.code}")
    for key in keys:
        assert browser.text("h1") == "History"
        browser.find(f"[value='{key}']").click()
        browser.press("Compare the ticked ones")
    assert browser.text("h1").split()[1:] == ["0b1c2d3", "against", "f3a9c1d", "regression"]
    browser.press("Swap the sides")
    assert browser.text("h1").split()[1:] == ["f3a9c1d", "against", "0b1c2d3", "improvement"]
    browser.press("History")
    assert browser.find("select[name=code]").get_property("value") == record.code
    assert all(browser.find(f"[value='{key}']").is_selected() for key in keys)


def test_a_series_on_an_unnamed_machine_outlasts_a_change_of_size(browser, portal, record):
    record(version="1", machine="alpha", case="large")
    for version, sizes in enumerate([[2], [2, 4], [4]], 1):
        record(*sizes, version=str(version))
    browser.driver.get(f"{portal.url}/compare?code={record.code}")
    for name in ("machine", "case"):
        Select(browser.find(f"select[name={name}]")).select_by_visible_text("(no name)")
    browser.press("Compare the versions")
    assert all(text in browser.text() for text in ("3 is judged against 2", "1 → 2", "2 → 3"))


def test_machines_go_by_their_names_with_their_builds_and_fit_a_phone(browser, portal, record):
    ids = [
        record(machine=machine, case="c" * 80, version="v" * 80, provenance={"build": f"make ARCH={machine}"})
        for machine in ("aurora", "borealis")
    ]
    comparison = f"/comparison?id={ids[0]}&id={ids[1]}"
    browser.driver.get(portal.url + comparison)
    assert "The builds on aurora and borealis differ" in browser.text()
    assert "make ARCH=borealis" in browser.text("#sides")
    assert not {"Old", "New"} & set(browser.text().split())
    with browser.as_phone():
        here = f"/assessments/{ids[0]}"
        for path in (comparison, "/", f"/compare?code={record.code}", here, f"{here}/notes", "/uploads"):
            browser.driver.get(portal.url + path)
            assert browser.overflow() == 0, path
