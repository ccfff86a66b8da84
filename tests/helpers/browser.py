"""Headless Chromium that talks to loopback only."""

import contextlib
import os
import shutil

import pytest
from selenium import webdriver
from selenium.common import JavascriptException, TimeoutException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

_FLAGS = (
    "--headless=new",
    "--window-size=1360,900",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
_WHILE_LEAVING_A_PAGE = (JavascriptException, TimeoutException)


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def read(self, expression, *arguments):
        """In one step, and from a whole page, since a page may reload itself at any moment."""
        script = f"return document.readyState == 'complete' && [{expression}]"
        wait = WebDriverWait(self.driver, 300, 0.1, _WHILE_LEAVING_A_PAGE)
        return wait.until(lambda driver: driver.execute_script(script, *arguments))[0]

    def text(self, selector="body"):
        return self.read("document.querySelector(arguments[0])?.innerText ?? ''", selector)

    def fill(self, **fields):
        for name, text in fields.items():
            self.find(f"[name={name}]").clear()
            self.find(f"[name={name}]").send_keys(str(text))

    def press(self, label):
        """Click the button or link, and wait for the next page."""
        self.driver.execute_script("window.left = true")
        self.driver.find_element(By.XPATH, f"(//button|//a)[normalize-space()='{label}']").click()
        WebDriverWait(self.driver, 300, 0.1).until(lambda _: self.read("!window.left"))

    def back(self):
        """To a page with another address."""
        here = self.read("location.href")
        self.driver.back()
        WebDriverWait(self.driver, 300, 0.1).until(lambda _: self.read("location.href") != here)

    def said(self):
        """What the page says of the last action."""
        return self.text("[role=status]")

    def close_new_tab(self, own):
        """Wait for the tab that a click opened, and give its address."""
        wait = WebDriverWait(self.driver, 300)
        (opened,) = wait.until(lambda driver: set(driver.window_handles) - {own})
        self.driver.switch_to.window(opened)
        address = wait.until(lambda driver: driver.current_url.removeprefix("about:blank"))
        self.driver.close()
        self.driver.switch_to.window(own)
        return address

    @contextlib.contextmanager
    def as_phone(self):
        screen = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        try:
            yield
        finally:
            self.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    def overflow(self):
        """The pixels by which the page is wider than the screen."""
        return self.read("document.documentElement.scrollWidth - document.documentElement.clientWidth")

    def report_text(self):
        self.driver.switch_to.frame(self.find("iframe"))
        try:
            return self.find("body").get_attribute("textContent")
        finally:
            self.driver.switch_to.default_content()

    def cookies(self):
        return {cookie["name"]: cookie["value"] for cookie in self.driver.get_cookies()}

    def complaints(self):
        """Such as a request that the content security policy blocked."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]


@contextlib.contextmanager
def running_browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "chromium and chromium-driver are not installed"
        )
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (*_FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)):  # its sandbox refuses to run as root
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield Browser(started)
