"""A real browser for the tests in this folder. `make test-browser` runs them; `make test` does not."""

import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

NAMES = ["chromium", "chromium-browser", "google-chrome"]
PATIENCE_MS = 30_000


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
    if not program:
        pytest.fail("these tests need Chromium: put it on the PATH, or name it in CHROMIUM", pytrace=False)
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """A Playwright page on a laptop's screen. A script's error or a request to the network fails the test."""
    faults = []

    def refuse(route):
        faults.append(f"the page asked for {route.request.url}")
        route.abort()

    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        context.route(lambda url: urlsplit(url).hostname not in (None, "127.0.0.1", "localhost"), refuse)
        context.on("weberror", lambda event: faults.append(event.error.stack))
        yield context.new_page()
    assert faults == []
