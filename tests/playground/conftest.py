import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import backend_in_thread, serving

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def backend():
    with backend_in_thread() as running:
        yield running


@pytest.fixture(scope="module")
def address(backend):
    with serving("--backend", backend.url, "--verifier-backend", "self") as running:
        yield running


# Not for the session: while it is open, no other event loop can run in this thread.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def page(browser, address):
    """The loaded playground. A script error or a breach of its content policy fails the test."""
    faults = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda note: "Content Security" in note.text and faults.append(note))
        page.goto(address)
        expect(page.locator("#model")).to_have_text("scripted")
        yield page
    assert faults == []
