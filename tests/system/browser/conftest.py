import os
import shutil

import pytest

FLAGS = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)
POLICY = "Content Security Policy"


@pytest.fixture
def chromium():
    wanted = os.environ.get("EVALREG_TEST_CHROMIUM")
    names = [wanted] if wanted else ["chromium", "chromium-browser"]
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    reason = f"No browser: {names[0]} was not found. Install it, or set EVALREG_TEST_CHROMIUM."
    stop = pytest.fail if os.environ.get("EVALREG_TEST_REQUIRE_BROWSER") else pytest.skip
    return stop(reason)


@pytest.fixture
def tabs(chromium, deployment):
    """Fails its test if a script throws or the content security policy blocks anything, in any tab.

    One for each test, because Django refuses queries while Playwright's event loop is running.
    """
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        opened = browser.new_context(viewport={"width": 1280, "height": 900})
        opened.on("console", lambda said: POLICY in said.text and faults.append(said.text))
        opened.on("weberror", lambda thrown: faults.append(str(thrown.error)))
        yield opened
        browser.close()
    assert faults == []


@pytest.fixture
def page(tabs):
    """Also fails on any other console error, which a reply of 400 or more is."""
    faults = []
    opened = tabs.new_page()
    opened.on("console", lambda said: said.type == "error" and faults.append(said.text))
    yield opened
    assert faults == []
