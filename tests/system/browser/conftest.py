import os
import shutil

import pytest

# The shell is the same engine without a window, and starts in a fraction of the time.
BROWSERS = ["chromium-headless-shell", "chromium", "chromium-browser"]
FLAGS = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)
# Chromium logs these as errors, though an expired login is meant to answer so.
FORBIDDEN = "responded with a status of 403"


@pytest.fixture
def chromium():
    wanted = os.environ.get("EVALREG_TEST_CHROMIUM")
    names = [wanted] if wanted else BROWSERS
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    reason = f"No browser: {names[0]} was not found. Install it, or set EVALREG_TEST_CHROMIUM."
    stop = pytest.fail if os.environ.get("EVALREG_TEST_REQUIRE_BROWSER") else pytest.skip
    return stop(reason)


@pytest.fixture
def tabs(chromium, deployment):
    """Fails its test on an error in any tab: a script's, the content security policy's, a reply's.

    One for each test, because Django refuses queries while Playwright's event loop is running.
    """
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    faults = []

    def note(said):
        if said.type == "error" and FORBIDDEN not in said.text:
            faults.append(said.text)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        opened = browser.new_context(viewport={"width": 1280, "height": 900})
        opened.on("console", note)
        opened.on("weberror", lambda thrown: faults.append(str(thrown.error)))
        yield opened
        browser.close()
    assert faults == []


@pytest.fixture
def page(tabs):
    """Also fails on a reply of 403."""
    faults = []
    opened = tabs.new_page()
    opened.on("console", lambda said: said.type == "error" and faults.append(said.text))
    yield opened
    assert faults == []
