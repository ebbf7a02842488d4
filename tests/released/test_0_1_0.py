"""What release 0.1.0 stored opens whole. make_0_1_0.py says what the archive holds."""

import json
import tarfile
from pathlib import Path

import httpx
import pytest

from hexad import load, references
from support import PLUGIN, hexad, lines, serving, until

ARCHIVE = Path(__file__).with_name("0.1.0.tar.xz")
with tarfile.open(ARCHIVE) as archive:
    INDEX = json.load(archive.extractfile("expected/index.json"))
NUMBERS = [str(n) for n in range(64 * 8)]


def pick(*path):
    """The values at a path of fields in a result, through any lists on the way."""

    def values(value, fields=path):
        if isinstance(value, list):
            return [x for item in value for x in values(item, fields)]
        if fields:
            return values(value[fields[0]], fields[1:])
        return list(value.values()) if isinstance(value, dict) else [value]

    return values


def near(*path, within=0.01):
    return lambda found, old: pick(*path)(found) == pytest.approx(pick(*path)(old), abs=within)


def most_of(*path):
    def holds(found, old):
        now, then = set(pick(*path)(found)), set(pick(*path)(old))
        return 2 * len(now & then) > len(then)

    return holds


# What each design's weights decide. The rules around them are free to improve.
SAME = {
    "splice-sites": near("sites", "score"),
    "splice-variants": near("alleles", "delta", within=0.1),
    **dict.fromkeys(["splice-window", "exon-class", "simcsp", "aspect"], near("scores")),
    "hic-tads": near("domains", "start"),
    **dict.fromkeys(["hic-forecast", "hicforecast"], near("backtest", "pearson")),
    **dict.fromkeys(
        ["eeg-motor", "eeg-finger", "wpd-csp-pso", "conv-transformer", "cnn3d-gru"],
        near("trials", "scores"),
    ),
    **dict.fromkeys(["eeg-seizure", "cnn-lstm"], near("windows", "risk")),
    "text-classify": near("label"),
    "text-audit": near("flagged"),
    "rst-relation": near("scores", within=0.05),
    "meeting-minutes": most_of("action_items", "evidence"),
}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("released"), filter="data")
    return folder


@pytest.fixture
def home(unpacked, monkeypatch):
    monkeypatch.setenv("HEXAD_HOME", str(unpacked / "home"))
    monkeypatch.chdir(unpacked / "inputs")
    return unpacked / "home"


def expected(home, name):
    return lines((home.parent / "expected" / f"{name}.jsonl").read_bytes())


@pytest.mark.parametrize("name", INDEX["models"])
def test_a_bundle_answers_as_it_did(home, name):
    words = INDEX["models"][name]
    files = [x for x in words if Path(x).exists()]
    found = load(f"old-{name}").predict(files, **dict(x.split("=") for x in words if "=" in x))
    assert not found.failed
    assert SAME[name](found, expected(home, name))


def test_a_reference_keeps_its_genes_and_serves_todays_model(home):
    assert references.about("fos")["genes"] == 1
    found = load("splice-variants").predict("fos.vcf", reference="fos")
    assert not found.failed and max(filter(None, pick("alleles", "delta")(found))) > 0.8


def test_jobs_keep_their_results_and_a_half_done_one_goes_on(home):
    services = "toy", "splice", "summarize", "text_defense"
    with (
        serving(*services, HEXAD_JOB_DAYS="1e5", **PLUGIN) as server,
        httpx.Client(base_url=f"{server.url}/v1/jobs", timeout=120) as http,
    ):
        for model, (job, other_format) in INDEX["jobs"].items():
            old = expected(home, f"job-{model}")
            assert lines(http.get(f"{job}/result").content) == old
            again = http.get(f"{job}/result?format=json").raise_for_status().json()["results"]
            assert [x["id"] for x in again] == [x["id"] for x in old]
            assert SAME[model](again, old)
            assert http.get(f"{job}/result?format={other_format}").raise_for_status().content
            shown = http.get(f"{job}/result?format=view").raise_for_status().json()
            assert shown["records"] == len(old) and shown["tables"]
            assert "could not be drawn" not in str(shown["notes"])
        job = INDEX["half_done_job"]
        until(lambda: http.get(job).json()["status"] == "done")
        results = lines(http.get(f"{job}/result").content)
    assert [x["text"] for x in results] == NUMBERS and results[-1]["calls"] < 8


def test_a_half_done_run_goes_on(home):
    given = Path("numbers.jsonl").read_bytes()
    done = hexad("score", "toy-echo", "-", "--set", "seconds=0.6", stdin=given, **PLUGIN)
    results = lines(done.out)
    assert "resuming" in done.err
    assert [x["text"] for x in results] == NUMBERS and results[-1]["calls"] < 8
