"""The page in Firefox, which Playwright can drive only in a build of its own."""

import shutil
import socket

import pytest
from marionette_driver import By, Wait
from marionette_driver.marionette import Marionette

from gameable._reports.html import to_html
from tests.support.needs import need
from tests.support.reports import BLANKED, fuzzed

SHOWN = "return [...document.querySelectorAll('#list > .shown > summary code')].map((each) => each.textContent)"


@pytest.fixture
def firefox(tmp_path):
    program = need(shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    prefs = {"dom.events.testing.asyncClipboard": True}
    browser = Marionette(bin=program, port=port, headless=True, prefs=prefs, gecko_log=str(tmp_path / "firefox.log"))
    try:
        browser.start_session()
        yield browser
    finally:
        browser.cleanup()


def test_links_back_the_map_and_copying_work(firefox, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(to_html(fuzzed()), "utf-8")
    firefox.navigate(f"{path.as_uri()}#orders/copied-rows-orders")
    assert firefox.find_element(By.ID, "orders/copied-rows-orders").get_property("open")
    everything = firefox.execute_script(SHOWN)

    firefox.find_element(By.CSS_SELECTOR, ".map a[href*='structure']").click()
    Wait(firefox).until(lambda _: firefox.execute_script(SHOWN) == ["drop-column-orders-city"])
    firefox.go_back()
    Wait(firefox).until(lambda _: firefox.execute_script(SHOWN) == everything)

    button = firefox.find_element(By.CSS_SELECTOR, "[aria-label='Copy the SQL']")
    button.click()
    Wait(firefox).until(lambda _: button.text == "Copied")
    assert firefox.execute_async_script("navigator.clipboard.readText().then(arguments[0])") == BLANKED.apply
