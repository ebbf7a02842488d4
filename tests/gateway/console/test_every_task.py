"""Every task's example, and the faults that only a large model can show."""

import csv
import json
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from hexad.models import registry
from hexad.models.store import Store
from support import EXAMPLES, serving
from support.console import (
    DESKTOP,
    PHONE,
    choose,
    column,
    download,
    drawn,
    fault_at,
    fits,
    is_chromium,
    paste,
    press,
    run,
    run_example,
    serious_findings,
    visit,
)
from support.mock_llm import completion, mock_llm
from support.simulated_eeg import motor_run, write_edf

pytestmark = pytest.mark.slow
SHIPPED = Store(registry.model_folders()).names()
SMALL = {x.removesuffix("-small"): x for x in SHIPPED if x.endswith("-small")}  # of huge defaults
MODELS = [SMALL.get(task, task) for task in registry.names("tasks") if task in SHIPPED]


@pytest.mark.parametrize("model", MODELS)
def test_an_example_runs_is_readable_and_gives_each_download(server, page, model):
    if model in SMALL.values():
        page.goto(f"{server.url}/#{model}/example")
        expect(page.locator(".view")).to_be_visible(timeout=600_000)
    else:
        run_example(page, server.url, model)
    expect(page.locator(".figure")).to_be_visible()
    expect(page.locator(".table td").first).to_be_visible()
    expect(page.locator(".result")).not_to_contain_text("could not be drawn")
    expect(page.locator(".result")).not_to_contain_text("--set")
    for size, scheme in ((DESKTOP, "dark"), (PHONE, "light")):
        page.set_viewport_size(size)
        if is_chromium(page):
            page.emulate_media(color_scheme=scheme)
        if page.locator(".chart").count():
            drawn(page)
        assert serious_findings(page) == []
    assert fits(page)
    for tab in page.locator(".figure .tabs button").all():
        tab.click()
        drawn(page)
    for label in page.locator(".download:visible").all_text_contents():
        assert download(page, label)[1].stat().st_size


def test_a_review_gets_a_certificate_or_why_there_is_none(server, page):
    visit(page, server.url, "text-classify")
    press(page, "Load the example")
    page.check("[name=certify]")
    run(page)
    expect(page.locator(".facts")).to_contain_text("Certified radius")
    expect(page.locator(".prose del").first).to_have_text(re.compile("funy|beautifuly"))
    paste(page, "csv", "text\nwonderful and superb and moving\nNot bad at all.")
    run(page)
    expect(column(page, "Certified radius, in words").last).to_have_text("none")
    expect(page.locator(".notes")).to_contain_text("Not certified: the smoothed classifier")


def test_an_audit_has_a_button_for_the_cleaned_data(server, page, tmp_path):
    given = (EXAMPLES / "text" / "diners.csv").read_text()
    (tmp_path / "mine.csv").write_text(given.replace("text", "Review", 1))
    visit(page, server.url, "text-audit")
    choose(page, tmp_path / "mine.csv")
    run(page, "Failed")
    expect(fault_at(page, "text_column")).to_contain_text("no column is named text")
    page.select_option("[name=text_column]", "Review")
    run(page)
    expect(page.locator(".result")).not_to_contain_text("FOLDER")
    name, path = download(page, "Cleaned data")
    kept = list(csv.DictReader(path.open()))
    assert name == "mine.cleaned.csv" and len(kept) == 190
    assert not any("table nine" in row["Review"] for row in kept)


def test_a_relation_holds_for_a_file_and_a_poor_completion_says_so(server, page, tmp_path):
    (tmp_path / "prompts.txt").write_text("The launch was delayed,\n")
    visit(page, server.url, "rst-complete-small")
    page.select_option("[name=relation]", "Condition_NS")
    page.fill("[name=max_tokens]", "2")
    page.fill("[name=n]", "2")
    page.click("text=More options")
    page.fill("[name=alpha]", "0")  # the parser has no say
    page.uncheck("[name=openers]")
    choose(page, tmp_path / "prompts.txt")
    run(page)
    expect(column(page, "Asked for")).to_have_text(["a condition (Condition_NS)"] * 2)
    expect(page.locator(".prose li")).to_have_count(2)
    for words in (
        "2: It was cut off",
        "\u201cMost tokens\u201d",
        "missed its relation",
    ):
        expect(page.locator(".notes")).to_contain_text(words)


def test_a_maps_boundaries_are_drawn_and_saved_as_bed(server, page):
    run_example(page, server.url, "hic-tads")
    press(page, "day3.cool: insulation")
    expect(page.locator(".chart .point")).to_have_count(11)
    name, path = download(page, "Boundaries .bed")
    assert name == "day3.hic-tads.boundaries.bed" and len(path.read_text().splitlines()) == 11


def test_a_study_folder_keeps_each_recording_with_its_person(server, page, tmp_path):
    if not is_chromium(page):
        pytest.skip("Firefox's driver cannot choose a folder")
    study = tmp_path / "study"
    for seed, folder in enumerate(("sub-01", "sub-02", "derivatives")):
        (study / folder).mkdir(parents=True)
        write_edf(study / folder / "hands.edf", *motor_run(seed))
    for name in ("README", "dataset_description.json", "participants.tsv"):
        (study / name).write_text("{}")
    visit(page, server.url, "eeg-motor")
    page.set_input_files("#folder", study)
    expect(page.locator(".files span")).to_have_text([f"study/sub-0{n}/hands.edf" for n in (1, 2)])
    run(page)
    expect(column(page, "Person", 1)).to_have_text(["sub-01", "sub-02"])
    assert download(page, "Decoded trials .csv")[0] == "study.eeg-motor.csv"


def test_a_service_that_starts_late_is_filled_in(server, page):
    late = {"service": "hic", "title": "hic", "tasks": [], "error": {"code": "unavailable"}}
    page.route("**/v1/services", lambda route: route.fulfill(json={"data": [late]}), times=1)
    page.goto(server.url)
    expect(page.locator(".domain")).to_contain_text("not answering")
    expect(page.get_by_label("Run the example of hic-tads")).to_be_visible()


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng to make a recording")
def test_a_recording_becomes_minutes_by_an_outside_model(page, tmp_path):
    said = "Good morning. The printer is broken again. Maria, please order a new printer by Friday."
    speak = "espeak-ng", "-v", "en-us", "-s", "140", "-w", tmp_path / "call.wav", said
    subprocess.run(speak, check=True)
    item = {"lines": [0], "quote": "order a new printer", "text": "Order a new printer."}
    summary = "The printer is broken again."
    minutes = {
        "action_items": [item | {"owner": "Maria", "due": "by Friday"}],
        "decisions": [],
        "topics": [{"first_line": 0, "title": "Printer", "summary": summary}],
        "summary": summary,
    }
    with mock_llm() as mock, serving("summarize", **mock.variables) as server:
        mock.reply = lambda _: completion(json.dumps(minutes))
        visit(page, server.url, "meeting-minutes")
        choose(page, tmp_path / "call.wav")
        run(page)
        expect(column(page, "Owner")).to_have_text(["Maria"])
        expect(page.locator(".figure")).to_contain_text("written by mock")
        page.click(".prose blockquote a")
        expect(page.locator(".prose .target")).to_contain_text("printer")
    assert "printer" in str(mock.requests[0].body)
