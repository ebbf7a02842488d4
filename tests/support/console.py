"""The console's pages, in the words of its user."""

from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from support import until

MARKUP = "<img src=x onerror=alert(1)>"
PHONE, DESKTOP = {"width": 375, "height": 740}, {"width": 1360, "height": 900}
SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll('.view :is(td, text, span, p)')]
    .map((x) => parseFloat(getComputedStyle(x).fontSize)))"""
expect.set_options(timeout=60_000)


def is_chromium(page):
    """Firefox's driver can neither drop a folder nor turn a page dark."""
    return page.context.browser.browser_type.name == "chromium"


def visit(page, url, model):
    page.goto(f"{url}/#{model}")
    expect(page.locator("h1")).to_have_text(model)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).click()


def choose(page, *files):
    if button(page, "Files").count():
        press(page, "Files")
    page.set_input_files("#files", files)


def paste(page, form, text):
    press(page, "Type or paste")
    page.select_option("#format", form)
    page.fill("#pasted", text)


def start(page):
    """Press Run, and return the new run's id."""
    before = page.url
    press(page, "Run")
    page.wait_for_url(lambda url: url != before and "/" in url.partition("#")[2])
    return page.url.rpartition("/")[2]


def ended(page, status="Done"):
    expect(page.locator(".view, .failures").first).to_be_visible(timeout=600_000)
    expect(page.locator("#status")).to_have_text(status)


def run(page, status="Done"):
    job = start(page)
    ended(page, status)
    return job


def run_example(page, url, model):
    """In one click from the front page."""
    page.goto(f"{url}/#/")
    page.get_by_label(f"Run the example of {model}", exact=True).click()
    ended(page)
    return page.url.rpartition("/")[2]


def download(page, label):
    """The file's name and path."""
    if is_chromium(page):
        with page.expect_download() as saved:
            press(page, label)
        return saved.value.suggested_filename, saved.value.path()
    folder = page.context.browser.downloads  # Firefox saves a blob without telling its driver
    for earlier in folder.iterdir():
        earlier.unlink()
    press(page, label)
    (path,) = until(
        lambda: [x for x in folder.iterdir() if x.suffix != ".part" and x.stat().st_size]
    )
    return path.name, path


def column(page, title, table=0):
    return page.locator(".table").nth(table).locator(f'td[data-title="{title}"]')


def fault_at(page, name):
    return page.locator(f".field:has([name={name}]) > .fault")


def drawn(page):
    expect(page.locator(".chart .main-svg").first).to_be_visible()


def serious_findings(page):
    found = Axe().run(page).response["violations"]
    serious = (x for x in found if x["impact"] in ("serious", "critical"))
    return [(x["id"], [node["html"][:150] for node in x["nodes"]]) for x in serious]


def fits(page):
    """Whether nothing sticks out at the side, and a result's text can be read."""
    width = page.evaluate("document.documentElement.scrollWidth")
    return width <= page.viewport_size["width"] and page.evaluate(SMALLEST_TEXT) >= 12


@contextmanager
def watched(context):
    """No script in any of its tabs may fail or reach another host, and only we ask questions."""
    faults, local = [], ("http://127.0.0.1", "https://127.0.0.1", "blob:", "data:", "file:")

    def answer(dialog):
        is_ours = dialog.type == "beforeunload" or dialog.message.startswith("Delete the run")
        faults.extend([dialog.message] * (not is_ours))
        dialog.accept()

    context.on("weberror", lambda x: faults.append(x.error))
    context.on("dialog", answer)
    context.on("request", lambda x: x.url.startswith(local) or faults.append(x.url))
    yield
    assert faults == []
