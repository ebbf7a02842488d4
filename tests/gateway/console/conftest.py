"""Each test runs in Chromium, and as a slow test in Firefox, where these are installed."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from support.console import PHONE, watched

COMMANDS = {
    "chromium": ("chromium", "google-chrome", "chromium-browser"),
    "firefox": ("firefox-esr", "firefox"),
}
LAUNCH = {
    "chromium": {
        "args": ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    },
    "firefox": {"channel": "moz-firefox"},  # a stock build, over WebDriver BiDi
}


# Not for the session, since Playwright keeps an event loop running in this thread.
@pytest.fixture(
    scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)]
)
def browser(request, tmp_path_factory):
    name = request.param
    if not (path := next(filter(None, map(shutil.which, COMMANDS[name])), None)):
        pytest.skip(f"needs {name}")
    with sync_playwright() as playwright:
        folder = tmp_path_factory.mktemp("downloads")
        browser = playwright[name].launch(
            executable_path=path, downloads_path=folder, **LAUNCH[name]
        )
        browser.downloads = folder
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def context(browser):
    with browser.new_context(viewport=PHONE, ignore_https_errors=True) as context:
        context.set_default_timeout(60_000)
        with watched(context):
            yield context


@pytest.fixture
def page(context):
    """A new tab, as wide as a phone. The console keeps nothing that another tab could see."""
    yield context.new_page()
    for tab in context.pages:
        tab.close()
