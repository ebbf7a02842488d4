"""Runs, keys and forms, on tasks that the console has never heard of, over TLS."""

import ssl

import httpx
import pytest
import trustme
from playwright.sync_api import expect

from support import PLUGIN, add_toy, serving, until
from support.console import (
    MARKUP,
    button,
    choose,
    column,
    download,
    ended,
    fault_at,
    is_chromium,
    paste,
    press,
    run,
    serious_findings,
    start,
)
from support.relay import relay

DROP = """(element, name) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File(["text\\nx"], name));
    const drop = new DragEvent("drop", { bubbles: true, cancelable: true });
    Object.defineProperty(drop, "dataTransfer", { value: dataTransfer });
    return element.dispatchEvent(drop);
}"""


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    home, authority = tmp_path_factory.mktemp("console"), trustme.CA()
    for name in ("toy-echo", "toy-wait", "toy-join", "toy-spell"):
        add_toy(home, name)
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(home / "cert")
    issued.private_key_pem.write_to_path(home / "key")
    authority.configure_trust(trust := ssl.create_default_context())
    flags = "--tls-cert", str(home / "cert"), "--tls-key", str(home / "key")
    variables = {"HEXAD_HOME": str(home), "HEXAD_API_KEYS": "a,cl\xe9", "HEXAD_JOBS": "4", **PLUGIN}
    with (
        serving("toy", *flags, **variables) as server,
        httpx.Client(base_url=server.url, verify=trust, headers={"authorization": "Bearer a"}) as a,
    ):
        assert server.url.startswith("https://")
        server.http, server.jobs = a, lambda: a.get("/v1/jobs").json()["data"]
        yield server


@pytest.fixture
def toys(secure):
    """The key `a` starts with no runs."""
    for job in secure.jobs():
        secure.http.delete(f"/v1/jobs/{job['id']}?purge=true")
    return secure


def enter(page, key):
    page.fill("#key", key)
    page.keyboard.press("Enter")


def sign_in(page, url, model, key="a"):
    page.goto(f"{url}/#{model}")
    enter(page, key)
    expect(page.locator("h1")).to_have_text(model)


def start_waiting(page, text, path):
    page.fill("[name=text]", text)
    page.fill("[name=until]", str(path))
    job = start(page)
    expect(page.locator("#status")).to_have_text("Running")
    return job


def test_a_run_is_listed_reopened_changed_and_deleted(toys, page, tmp_path):
    sign_in(page, toys.url, "toy-join")
    for name in ("b.txt", "a.txt"):
        (tmp_path / name).write_text(name[0])
        choose(page, tmp_path / name)
    first = run(page)
    page.reload()
    press(page, "Run again with changes")
    press(page, "Move a.txt up")
    run(page)
    name, path = download(page, "Joined .bin")
    assert (name, path.read_text()) == ("a.joined.bin", "ab")
    page.click("nav >> text=Runs")
    expect(page.locator("h1")).to_have_text("Runs")
    expect(page.locator(".runs a")).to_have_text(["a.txt, b.txt", "b.txt, a.txt"])
    assert serious_findings(page) == []
    page.click("text=b.txt, a.txt")
    expect(page.locator(".facts")).to_contain_text("b.txt, a.txt")
    press(page, "Delete")
    expect(page.locator(".runs a")).to_have_text(["a.txt, b.txt"])
    page.goto(f"{toys.url}/#toy-join/{first}")
    expect(page.locator(".failures")).to_contain_text("no such job")


def test_a_table_is_sorted_filtered_and_paged_after_its_failures(toys, page):
    sign_in(page, toys.url, "toy-echo")
    rows = [f'{{"text": "row {n}", "weights": [{n}]}}' for n in range(25)]
    paste(page, "jsonl", "\n".join([*rows, "{}", f'{{"id": "{MARKUP}", "text": "{MARKUP}"}}']))
    run(page, "Done, 1 failed")
    expect(page.locator(".view > :first-child")).to_contain_text("pasted.jsonl, line 26")
    press(page, "Total")
    expect(column(page, "Total")).to_have_text([str(n) for n in range(24, 14, -1)])
    press(page, "Next")
    expect(column(page, "Text").first).to_have_text("row 14")
    page.fill("[type=search]", "ONERROR")
    expect(column(page, "Text")).to_have_text([MARKUP])


def test_each_tab_cancels_its_own_run_and_pressing_run_again_starts_no_other(toys, page, tmp_path):
    sign_in(page, toys.url, "toy-wait")
    sign_in(second := page.context.new_page(), toys.url, "toy-wait")
    other = start_waiting(second, "wait 2", tmp_path / "go")
    page.bring_to_front()
    page.fill("[name=text]", "wait 1")
    page.fill("[name=until]", str(tmp_path / "go"))
    button(page, "Run").dblclick()
    expect(page.locator("#status")).to_have_text("Running")
    press(page, "Run")
    press(page, "Cancel")
    expect(page.locator("#status")).to_have_text("Cancelled")
    assert [(x["id"] == other, x["status"]) for x in toys.jobs()] == [
        (False, "cancelled"),
        (True, "running"),
    ]
    page.fill("[name=text]", "changed")
    press(page, "Run again with changes")
    expect(page.locator("[name=text]")).to_have_value("wait 1")
    second.reload()
    (tmp_path / "go").touch()
    expect(second.locator(".facts")).to_contain_text("wait 2")
    assert len(toys.jobs()) == 2


def test_text_is_shown_as_it_is_written(toys, page):
    sign_in(page, toys.url, "toy-spell")
    page.fill("[name=prompt]", "hello" * 40)
    page.fill("[name=seconds]", "0.2")
    start(page)
    expect(page.locator(".streamed")).to_contain_text("he")
    press(page, "Cancel")
    expect(page.locator("#status")).to_have_text("Cancelled")


def test_an_upload_shows_its_progress_and_a_cancelled_one_leaves_no_unseen_job(
    toys, page, tmp_path
):
    (tmp_path / "large.bin").write_bytes(bytes(20_000_000))
    with relay(toys.url) as network:
        sign_in(page, network.url, "toy-join")
        choose(page, tmp_path / "large.bin")
        network.set(allowed=1_000_000)
        press(page, "Run")
        expect(page.locator(".progress")).to_contain_text("MB of 20 MB")
        assert 0 < page.locator("progress").evaluate("(bar) => bar.value") < 1
        press(page, "Cancel")
        network.set()
        expect(page.locator(".result")).to_contain_text("None yet")
        page.select_option("#model", "toy-wait")
        page.fill("[name=text]", "wait")
        expect(page.locator(".result")).to_contain_text("None yet")
        network.set(mute=True)
        press(page, "Run")
        until(toys.jobs)
        press(page, "Cancel")
        network.set()
        expect(page.locator("#status")).to_have_text("Cancelled")
    assert [(x["model"], x["status"]) for x in toys.jobs()] == [("toy-wait", "cancelled")]


def test_a_lost_server_is_waited_for_and_only_meanwhile(toys, page, tmp_path):
    with relay(toys.url) as network:
        sign_in(page, network.url, "toy-wait")
        start_waiting(page, "wait", tmp_path / "go")
        network.set(down=True)
        expect(page.locator("#connection")).to_contain_text("the server cannot be reached")
        network.set()
        expect(page.locator("#connection")).to_be_hidden()
        (tmp_path / "go").touch()
        ended(page)


def test_each_key_has_its_own_runs_and_a_bad_one_brings_the_form_back(toys, page):
    sign_in(page, toys.url, "toy-wait")
    page.fill("[name=text]", "of the first key")
    run(page)
    second = page.context.new_page()
    second.goto(f"{toys.url}/#/runs")
    for key, words in (("a\u200bb", "hidden characters"), ("\u201ca\u201d", "does not know")):
        enter(second, key)
        expect(second.locator(".fault")).to_contain_text(words)
    assert serious_findings(second) == []
    enter(second, "cl\xe9")
    expect(second.locator("main")).to_contain_text("None yet")
    second.click("text=Change key")
    enter(second, "a")
    expect(second.locator(".runs a")).to_have_text(["of the first key"])
    page.bring_to_front()
    page.evaluate("sessionStorage.setItem('key', 'withdrawn')")
    press(page, "Run")
    expect(page.locator(".narrow .fault")).to_contain_text("no longer knows")
    enter(page, "a")
    expect(page.locator("[name=text]")).to_have_value("of the first key")


def test_the_api_page_asks_for_the_key_and_an_unknown_model_is_not_replaced(toys, page):
    page.goto(f"{toys.url}/docs", wait_until="commit")
    enter(page, "a")
    expect(page.locator("#docs")).to_contain_text("/v1/models/toy-spell/jobs")
    page.goto(f"{toys.url}/#nothing")
    expect(page.locator("h1")).to_have_text("No such model")
    page.click("text=See all the tasks")
    expect(page.locator(".untrained")).to_contain_text(
        "hexad train toy-rank DATA... --name toy-rank"
    )


def test_an_empty_form_and_a_bad_option_fail_at_their_fields(toys, page):
    sign_in(page, toys.url, "toy-spell")
    press(page, "Run")
    ended(page, "Failed")
    expect(fault_at(page, "prompt")).to_have_text("Fill this in.")
    page.fill("[name=prompt]", "a")
    page.fill("[name=seconds]", "soon")
    page.keyboard.press("Enter")
    expect(fault_at(page, "seconds")).to_contain_text("It must be a valid number")
    expect(page.locator("[name=seconds]")).to_be_focused()
    assert not toys.jobs()


def test_typed_text_is_kept_a_dropped_file_is_taken_and_an_example_resets(toys, page):
    sign_in(page, toys.url, "toy-spell")
    page.fill("[name=prompt]", "my own")
    page.fill("[name=seconds]", "soon")
    page.select_option("#model", "toy-join")
    expect(page.locator("h1")).to_have_text("toy-join")
    page.go_back()
    expect(page.locator("[name=prompt]")).to_have_value("my own")
    page.reload()
    expect(page.locator("[name=prompt]")).to_have_value("my own")
    press(page, "Load the example")
    expect(page.locator("[name=seconds]")).to_have_value("")
    run(page)
    assert not page.locator(".view").evaluate(DROP, "mine.csv"), "the browser would open it"
    expect(page.locator(".files span")).to_have_text(["mine.csv"])


def test_an_edited_file_is_asked_for_again_and_a_folder_gives_its_files(toys, page, tmp_path):
    (folder := tmp_path / "texts").mkdir()
    for name in ("part10.csv", "part2.csv", ".hidden.csv", "photo.jpg"):
        (folder / name).write_text(f"text\n{name}\n")
    sign_in(page, toys.url, "toy-echo")
    press(page, "Files")
    if is_chromium(page):
        session, place = page.context.new_cdp_session(page), {"x": 100, "y": 100}
        data = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": kind, "data": data, **place})
        expect(page.locator("form")).to_contain_text("Left out: 1 file")
    else:
        choose(page, folder / "part10.csv", folder / "part2.csv")
    expect(page.locator(".files span")).to_have_text(["part2.csv", "part10.csv"])
    run(page)
    (folder / "part2.csv").write_text("text\nedited at length\n")
    press(page, "Run")
    expect(page.locator("form")).to_contain_text("part2.csv has changed or moved")
    choose(page, folder / "part2.csv")
    run(page)
    expect(column(page, "Text")).to_have_text(["edited at length", "part10.csv"])
