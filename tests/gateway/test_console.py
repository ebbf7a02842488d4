"""The console, in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support import EXAMPLES, PLUGIN, add_toy, serving

MARKUP = "<img src=x onerror=alert(1)>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser")))
    if not (path := next(found, None)):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser):
    """It is as wide as a phone, and no script may fail or reach another host."""
    faults = []
    with browser.new_context(viewport={"width": 375, "height": 740}) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda x: "127.0.0.1" in x.url or faults.append(x.url))
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert faults == []


def run(page):
    page.click("#run")
    expect(page.locator("#status")).to_contain_text("Done")


def test_an_example_is_drawn_and_downloaded_by_keyboard_alone(server, page):
    page.goto(f"{server.url}/#splice-sites")
    expect(page.locator("#run")).to_be_visible()
    page.focus("#run")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#files")).to_have_value(r"C:\fakepath\fos.fa")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#view img")).not_to_have_js_property("naturalWidth", 0)
    with page.expect_download() as download:
        page.get_by_role("button", name="bed", exact=True).press("Enter")
    assert download.value.path().read_text().startswith("FOS\t1028\t1029\tdonor")
    page.click("#code summary")
    expect(page.locator("#forms")).to_contain_text("hexad score splice-sites fos.fa --url")
    expect(page.locator("#about")).to_contain_text("top_k")


def test_a_wrong_file_says_what_the_task_reads(server, page):
    page.goto(f"{server.url}/#splice-sites")
    expect(page.locator("#reads")).to_contain_text("fasta")
    page.set_input_files("#files", EXAMPLES / "hic" / "day1.cool")
    page.click("#run")
    expect(page.locator("#errors")).to_contain_text("splice-sites reads: fa, fasta")


def test_a_job_is_picked_up_after_a_lost_connection_and_text_stays_text(server, page):
    page.goto(f"{server.url}/#toy-echo")  # a task that the console has never heard of
    page.select_option("#how", "csv")
    page.fill("#pasted", f"id,text\n{MARKUP},{MARKUP}")
    page.click("#settings summary")
    page.fill("[name=seconds]", "1.5")
    page.click("#run")
    expect(page.locator("#status")).to_contain_text("The job is")
    page.context.set_offline(True)
    expect(page.locator("#status")).to_contain_text("the connection is lost")
    page.context.set_offline(False)
    page.reload()
    expect(page.locator("#view")).to_contain_text(MARKUP)


def test_a_key_is_asked_for_and_opens_the_api_page_too(home, page):
    add_toy(home, "toy-spell")
    with serving("toy", HEXAD_API_KEYS="sesame", **PLUGIN) as server:
        page.goto(f"{server.url}/console/api.html")
        for key, where, text in (("x", "#trouble", "not known"), ("sesame", "h2", "Streams")):
            page.fill("#key", key)
            page.keyboard.press("Enter")
            expect(page.locator(where)).to_contain_text(text)
        page.click("#example")
        run(page)
        expect(page.locator("#view")).to_have_text("hello")
        page.click("text=API >> nth=0")
        expect(page.locator("#docs")).to_contain_text("/v1/models/toy-spell/jobs")
        page.go_back()
