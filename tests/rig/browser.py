"""Debian's Chromium, which can reach nothing but this machine."""

from collections.abc import Iterator
from contextlib import contextmanager

from selenium import webdriver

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
    # Given a driver, Selenium neither downloads one nor sends statistics.
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as browser:
        yield browser
