"""Headless Chromium, for what a page really shows and does."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update"
)
MARKUP = '</pre></svg><img src=x onerror="alert(1)"><script>alert(2)</script>'


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=QUIET.split(), chromium_sandbox=os.geteuid() != 0
        )


@contextmanager
def opened(browser, path, width=1280, scheme="light"):
    """A page that must ask for nothing but itself, log nothing, run no other script and fit its window."""
    page, events = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error.message))
    page.goto(path.as_uri())
    yield page
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("script:not(footer + *, #grid-data, #bulk), img, iframe, [onerror]").count() == 0
    assert events == [path.as_uri()]
    page.close()
