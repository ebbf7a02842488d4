"""The forms and results of the tasks whose models are light."""

import os
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import httpx
import numpy as np
from playwright.sync_api import expect

from support import EXAMPLES, FOS, FOS_FILE, FOS_SITES, hexad, serving
from support.console import (
    DESKTOP,
    MARKUP,
    button,
    choose,
    column,
    download,
    drawn,
    ended,
    fault_at,
    fits,
    paste,
    press,
    run,
    run_example,
    serious_findings,
    start,
    visit,
)
from support.simulated_eeg import motor_run, write_edf
from support.simulated_hic import write_cool

X_RANGE = "(chart) => chart.layout.xaxis.range[1] - chart.layout.xaxis.range[0]"


def calls(page):
    if not page.locator("#calls").is_visible():
        page.click("text=This call in curl")
    expect(page.locator("#calls pre")).to_have_count(3)
    return page.locator("#calls pre")


def outputs_of_calls(page, folder):
    curl, python, shell = calls(page).all_text_contents()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "TMPDIR": str(folder)}
    for command in (["sh", "-c", curl], [sys.executable, "-c", python], ["sh", "-c", shell]):
        yield subprocess.check_output(command, cwd=folder, env=variables, text=True)


def test_the_variants_example_runs_in_one_click_and_so_do_its_calls(server, page, tmp_path):
    page.goto(server.url)
    expect(page.locator(".domain")).to_have_count(7)  # with the plugin's
    expect(page.locator("main")).to_contain_text("hexad train eeg-seizure DATA... --name")
    assert serious_findings(page) == []
    run_example(page, server.url, "splice-variants")
    drawn(page)
    expect(page.locator(".view > :first-child")).to_contain_text("not scored")
    assert float(column(page, "Delta").first.text_content()) > 0.8
    assert fits(page) and serious_findings(page) == []
    name, path = download(page, "Annotated variants .vcf")
    assert name == "fos.splice-variants.vcf" and "Hexad=" in path.read_text()
    assert all("donor-plus-5" in output for output in outputs_of_calls(page, tmp_path))
    button(page, "Copy").first.click()
    expect(button(page, "Copied")).to_be_visible()
    page.set_viewport_size(DESKTOP)  # as when a phone is turned
    page.wait_for_function("() => document.querySelector('.main-svg').clientWidth > 600")
    assert page.locator(".main-svg").first.bounding_box()["height"] >= 300


def test_many_variants_are_scored_once_through_a_reload(server, page, tmp_path):
    draw = random.Random(0)  # most are symbolic, and so cost nothing to score
    places = [(n, "ACGT".replace(FOS[n - 1], "")[0]) for n in range(2000, 2050)]
    places += [(draw.randrange(1, 6000), "<DEL>") for _ in range(1923)]
    rows = [f"FOS\t{at}\t.\t{FOS[at - 1]}\t{alt}\t.\t.\t.\n" for at, alt in places]
    header = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    (tmp_path / "many.vcf").write_text(header + "".join(rows))
    before = server.http.get("/v1/jobs?limit=1").json()["last_id"]
    visit(page, server.url, "splice-variants")
    choose(page, tmp_path / "many.vcf")
    page.select_option("[name=reference]", "example-fos")
    job = start(page)
    page.reload()
    ended(page)
    drawn(page)
    expect(page.locator(".table")).to_contain_text("1 to 10 of 1,973 rows")
    ids = [x["id"] for x in server.http.get("/v1/jobs?limit=2").json()["data"]]
    assert ids == [x for x in (job, before) if x]
    assert len(download(page, "Table .csv")[1].read_text().splitlines()) == 1974


def test_a_pasted_fasta_is_read_zoomed_and_saved_as_the_same_view(server, page, tmp_path):
    visit(page, server.url, "splice-sites")
    paste(page, "fa", f'>{MARKUP.replace(" ", "/")} it\'s "FOS"\n{FOS}')
    offered = page.locator("#format option").evaluate_all("(all) => all.map((x) => x.value)")
    assert offered == ["fa", "csv", "jsonl"]
    run(page)
    drawn(page)
    expect(column(page, "Position")).to_have_text([f"{at:,}" for at, _, _ in FOS_SITES])
    whole = page.locator(".chart").evaluate(X_RANGE)
    button(page, "Zoom in").press("Enter")
    assert page.locator(".chart").evaluate(X_RANGE) == whole / 2
    assert all("2688" in output for output in outputs_of_calls(page, tmp_path))
    shown = (parts := page.locator(".view > :is(.facts, .table)")).all_text_contents()
    assert hexad("score", "splice-sites", FOS_FILE, "-o", tmp_path / "fos.html").status == 0
    page.goto((tmp_path / "fos.html").as_uri())
    drawn(page)
    assert parts.all_text_contents() == shown and fits(page)


def test_a_missing_reference_is_asked_for_in_the_consoles_words(server, page):
    visit(page, server.url, "exon-class")
    choose(page, EXAMPLES / "splice" / "exons.bed")
    run(page, "Failed")
    expect(fault_at(page, "reference")).to_contain_text("choose \u201cReference\u201d")
    expect(page.locator(".result")).not_to_contain_text("--set")


def test_input_that_gives_no_answer_fails_and_says_why(server, page, tmp_path):
    write_cool(tmp_path / "sparse.cool", np.diag(np.arange(100) % 30 == 0).astype(int))
    (tmp_path / "lone.vhdr").write_text(
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile=lone.eeg\n"
        "MarkerFile=lone.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels=1\n"
        "SamplingInterval=4000\n[Binary Infos]\nBinaryFormat=INT_16\n[Channel Infos]\nCh1=C3,,1\n"
    )
    for model, name, why in (
        ("hic-tads", "sparse", "too sparse"),
        ("eeg-motor", "lone", "missing"),
    ):
        visit(page, server.url, model)
        choose(page, *tmp_path.glob(f"{name}.*"))
        run(page, "Failed")
        expect(page.locator(".failures")).to_contain_text(why)
        expect(page.locator(".download")).to_have_count(0)
    expect(button(page, "Type or paste")).to_have_count(0)  # a recording is not text


def test_a_decoding_that_cannot_be_trusted_says_so_first(server, page, tmp_path):
    data, cues = motor_run()
    write_edf(tmp_path / "resting.edf", data)
    other = [(at, ("fists", "feet")[n % 2]) for n, (at, _) in enumerate(cues)]
    write_edf(tmp_path / "feet.edf", data, other)
    visit(page, server.url, "eeg-motor")
    choose(page, tmp_path / "resting.edf", tmp_path / "feet.edf")
    run(page)
    for words in ("during rest", "feet, fists"):
        expect(page.locator(".view > :first-child")).to_contain_text(words)


def test_a_forecast_shows_its_backtest_and_gives_its_coolers(server, page, tmp_path):
    visit(page, server.url, "hic-forecast")
    press(page, "Load the example")
    expect(page.locator(".files li")).to_have_count(3)
    page.fill("[name=steps]", "2")
    run(page)
    drawn(page)
    expect(column(page, "Forecast by")).to_contain_text(["this model", "the last map"])
    expect(column(page, "Map", 1)).to_contain_text(["day1", "day2", "day3", "step1", "step2"])
    assert fits(page)
    name, path = download(page, "Forecast maps .zip")
    assert name == "day1.hic-forecast.zip"
    assert {"step1.cool", "step2.cool"} < set(zipfile.ZipFile(path).namelist())
    name, path = download(page, "Step 2 .cool")
    assert name == "day1.step2.cool" and h5py.is_hdf5(path)


def test_a_relation_has_one_control_which_holds_for_a_file(server, page):
    visit(page, server.url, "rst-complete-small")  # its form alone, which loads no model
    expect(page.locator("[name=relation]")).to_have_count(1)
    page.select_option("[name=relation]", label="A contrast: \u201cbut \u2026\u201d")
    choose(page, EXAMPLES / "discourse" / "launch.txt")
    expect(calls(page).last).to_contain_text("launch.txt --set relation=Contrast_NN")


def test_a_download_is_told_before_it_starts(page, tmp_path):
    fresh = {"HF_HUB_CACHE": str(tmp_path), "HEXAD_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    with serving("generation", **fresh) as server:
        page.goto(server.url)
        entry = page.locator(".domain li", has_text="Continue a text")
        expect(entry).to_contain_text("first run downloads 7.3 GB")
        expect(entry).to_contain_text("example uses rst-complete-small, which downloads 1.8 GB")
        expect(entry.locator(".button")).to_have_attribute("href", "#rst-complete-small/example")
        page.goto(f"{server.url}/#rst-complete/example")
        expect(page.locator(".result")).to_contain_text("a download of 7.3 GB")
        assert httpx.get(f"{server.url}/v1/jobs").json()["data"] == []


def test_a_tables_columns_are_offered(server, page, tmp_path):
    (tmp_path / "mine.csv").write_text("Diners\n\nKey;Review text;Label\n1;fine, really;good\n")
    visit(page, server.url, "text-audit")
    choose(page, tmp_path / "mine.csv")
    offered = ["Choose a column", "Key", "Review text", "Label", "Another\u2026"]
    expect(page.locator("[name=text_column] option")).to_have_text(offered)
    expect(page.locator("[name=label_column] option:checked")).to_have_text("Label")
    page.select_option("[name=text_column]", "Review text")
    expect(calls(page).first).to_contain_text('{"text_column":"Review text"}')


def test_pasted_text_over_the_servers_limit_fails_and_is_not_sent_for_ever(server, page):
    visit(page, server.url, "toy-spell")
    page.locator("[name=prompt]").evaluate(
        "(box) => { box.value = 'a'.repeat(3e6); box.oninput({ target: box }); box.value = ''; }"
    )
    press(page, "Run")
    ended(page, "Failed")
    expect(page.locator(".failures")).to_contain_text(" over ")
