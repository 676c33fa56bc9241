import shutil

import pytest
from playwright.sync_api import sync_playwright

from gameable._reports.html import to_html
from tests.support.needs import need


@pytest.fixture(scope="module")
def browser():
    program = need(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and fails the test if the page reports an error or asks for anything but itself."""
    pages, complaints = [], []
    path = tmp_path / "report.html"

    def show(report, **options):
        path.write_text(to_html(report), "utf-8")
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or complaints.append(request.url))
        page.goto(path.as_uri())
        return page

    yield show
    for page in pages:
        page.close()
    assert not complaints
