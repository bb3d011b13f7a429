"""Debian's Chromium, which can reach nothing but this machine."""

from collections.abc import Iterator
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

from tests.rig.need import program

_OPTIONS = [
    *("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1200,900", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium() -> Iterator[webdriver.Chrome]:
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for option in _OPTIONS:
        options.add_argument(option)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    # Given a driver, Selenium neither downloads one nor sends statistics.
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as browser:
        yield browser


def visit(browser: webdriver.Chrome, page: str, awaited: str, seconds: float) -> None:
    """Open the page, until the `awaited` selector matches.

    Chromium drops its requests whenever any container on the machine starts, and only then is the page loaded again.
    """

    def is_loaded(_: object) -> bool:
        errors = [entry["message"] for entry in browser.get_log("browser")]
        if errors:
            print(errors[0])
        if any("ERR_NETWORK_CHANGED" in error for error in errors):
            browser.get(page)
        return bool(browser.find_elements(By.CSS_SELECTOR, awaited))

    browser.get(page)
    WebDriverWait(browser, seconds).until(is_loaded)
