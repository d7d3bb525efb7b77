import os
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

import huodist

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a result's report. The test fails if the page asks for anything else, or logs anything."""
    path, events = tmp_path / "report.html", []

    def open_report(result, width=1200, **options):
        huodist.report(result, path, **options)
        page = pages.enter_context(browser.new_page(viewport={"width": width, "height": 900}))
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(error.message))
        page.goto(path.as_uri())
        return page

    with ExitStack() as pages:
        yield open_report
    assert {event for event in events if not event.startswith("data:")} == {path.as_uri()}
