"""The portal's pages on studies, as a consultant uses them. Those of a study under way reload themselves."""

from tests.helpers.browser import Browser
from tests.helpers.service import wait_until

_CLICK = "[...document.querySelectorAll('a, button')].find(each => each.innerText == arguments[0])?.click()"
_ROWS = "[...document.querySelectorAll('tbody tr')].map(tr => [...tr.cells].map(td => td.innerText.trim()))"


class StudyPages(Browser):
    def click(self, label):
        """If the page has it."""
        self.read(_CLICK, label)

    def press_until(self, label, condition):
        """A reload can swallow a click."""
        wait_until(lambda: condition() or self.click(label), f"{label} has worked")

    def rows(self):
        return self.read(_ROWS)

    def start(self, **fields):
        self.press("Studies")
        self.fill(**fields)
        self.press("Start")

    def wait_for_state(self, *states):
        wait_until(lambda: self.text("h1 .badge") in states, f"the study is {' or '.join(states)}", 600)
        return self.text("h1 .badge")

    def run_id(self):
        return self.driver.current_url.rpartition("/")[2]

    def type_study(self, text):
        self.driver.execute_script("document.querySelector('textarea').value = arguments[0]", text)

    def typed_study(self):
        return self.find("textarea").get_property("value")

    def fits_a_phone(self):
        with self.as_phone():
            return self.overflow() == 0
