import csv
import gzip
import json
import os
import pty
import subprocess
import sys

import pyarrow.parquet
import pytest

from support import FOS, FOS_FILE, FOS_SITES, HEXAD, PLUGIN, add_toy, called, hexad, lines


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "hexad", *map(str, arguments)]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.split("|")[-1].strip() for line in listing.splitlines()}


def test_commands_import_only_what_they_need():
    assert not imported("--help") & {"numpy", "onnxruntime", "torch", "pydantic", "bentoml"}
    scoring = imported("score", "splice-sites", FOS_FILE, "--device", "cpu")
    assert "onnxruntime" in scoring and not scoring & {"torch", "bentoml", "matplotlib", "httpx"}


def test_a_missing_extra_gives_the_command_that_installs_it():
    code = "import sys; sys.modules['torch'] = None; from hexad.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", code, "train", "splice-sites", FOS_FILE, "--name", "x"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and 'pip install "hexad[train]"' in done.stderr


def on_a_terminal(*arguments):
    reader, writer = pty.openpty()
    subprocess.run([HEXAD, *arguments], stdout=writer, check=True)
    return os.read(reader, 10_000).decode()


def test_a_terminal_gets_a_readable_view_and_a_pipe_json():
    assert "FOS: 6 sites" in on_a_terminal("score", "splice-sites", FOS_FILE)
    assert "top_k 0." in on_a_terminal("models")
    assert "min_score=0.5" in on_a_terminal("models", "splice-sites")
    listed = json.loads(hexad("models").out)
    assert [each["model"] for each in listed] == [
        "eeg-motor",
        "exon-class",
        "hic-changes",
        "hic-forecast",
        "hic-tads",
        "meeting-minutes",
        "rst-complete",
        "rst-complete-small",
        "rst-parse",
        "rst-relation",
        "splice-sites",
        "splice-sites-arabidopsis",
        "splice-sites-mixed",
        "splice-sites-worm",
        "splice-variants",
        "splice-window",
        "text-audit",
        "text-classify",
        "text-classify-news",
    ]
    assert all(each["metrics"].keys() == each["baseline"].keys() for each in listed)


@pytest.mark.parametrize(
    "content",
    [
        FOS_FILE.read_bytes(),
        gzip.compress(FOS_FILE.read_bytes()),
        json.dumps({"id": "FOS", "sequence": FOS, "note": 1}).encode(),
    ],
    ids=["fasta", "gzip", "jsonl"],
)
def test_standard_input(content):
    (result,) = lines(hexad("score", "splice-sites", "-", stdin=content).out)
    assert (result["id"], called(result)) == ("FOS", FOS_SITES)


def test_a_bad_record_fails_alone_and_sets_the_status(tmp_path):
    good = json.dumps({"id": 7, "sequence": FOS})
    (tmp_path / "in.jsonl").write_text(
        f'{{"id": "p", "sequence": "MKLE"}}\n\n{{oops\n{{}}\n5\n{good}\n'
    )
    done = hexad("score", "splice-sites", tmp_path / "in.jsonl", "-o", tmp_path / "out.jsonl")
    results = lines((tmp_path / "out.jsonl").read_bytes())
    assert done.status == 1 and "in.jsonl, line 3: not JSON" in done.err
    assert [result["id"] for result in results] == ["p", "record-2", "record-3", "record-4", 7]
    assert {result["error"]["code"] for result in results[:4]} == {"bad_input"}
    assert called(results[4]) == FOS_SITES


def test_tables_have_a_row_for_each_site_and_keep_formulas_as_text(tmp_path):
    (tmp_path / "in.csv").write_text(f"Name;ID;Sequence\nx;=1+1;{FOS}\ny;none;AAAA\nz;bad;\n")
    for name in ("out.csv.gz", "out.parquet"):
        assert (
            hexad("score", "splice-sites", tmp_path / "in.csv", "-o", tmp_path / name).status == 1
        )
    with gzip.open(tmp_path / "out.csv.gz", "rt") as table:
        rows = list(csv.DictReader(table))
    assert [row["id"] for row in rows] == ["'=1+1"] * 6 + ["none", "bad"]
    assert (rows[0]["position"], rows[0]["strand"]) == ("1029", "+")
    assert "in.csv, row 4: sequence" in rows[-1]["error"]
    stored = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist()
    assert (len(stored), stored[0]["id"], stored[0]["position"]) == (8, "=1+1", 1029)


def test_an_output_is_whole_or_untouched(tmp_path):
    (tmp_path / "cut.fa.gz").write_bytes(gzip.compress(FOS_FILE.read_bytes())[:-200])
    (out := tmp_path / "out.jsonl").write_text("before")
    done = hexad("score", "splice-sites", FOS_FILE, tmp_path / "cut.fa.gz", "-o", out)
    assert done.status == 1 and "cut.fa.gz: the gzip data is cut off" in done.err
    assert out.read_text() == "before"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cut.fa.gz", "out.jsonl"]


def test_an_output_never_replaces_an_input(tmp_path):
    (given := tmp_path / "results.jsonl").write_text(content := '{"sequence": "ACGT"}')
    (tmp_path / "link.jsonl").symlink_to(given)
    for out in (given, tmp_path / "link.jsonl", tmp_path):
        assert "is also an input" in hexad("score", "splice-sites", given, "-o", out).err
    with given.open() as redirected:
        assert subprocess.run(
            [HEXAD, "score", "splice-sites", "-", "-o", given], stdin=redirected
        ).returncode
    assert given.read_text() == content


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", "splice", FOS_FILE], "rst-relation, splice-sites"),
        (["score", "splice-sites", "absent.fa"], "absent.fa: there is no such file"),
        (["score", "splice-sites", FOS_FILE.parent / "hic"], "hic holds no file that ends in fa"),
        (["score", "splice-sites", "-"], "stdin: there are no records"),
        (["score", "splice-sites", FOS_FILE, "--set", "minimum=1"], "are: min_score, strand"),
        (["score", "splice-sites", FOS_FILE, "--set", "min_score=nan"], "option min_score"),
        (["score", "splice-sites", FOS_FILE, "--format", "vcf"], "bed, bedgraph, csv"),
        (["train", "magic", FOS_FILE, "--name", "x"], "meeting-summariser, rst-complete"),
        (["serve", "magic"], "the known ones are: eeg, generation, hic, splice"),
    ],
)
def test_mistakes_get_one_clear_line(arguments, message):
    done = hexad(*arguments)
    assert (done.status, done.out, done.err.count("\n")) == (1, b"", 1) and message in done.err


def test_a_crash_in_a_model_fails_only_its_record(home):
    add_toy(home, "toy-echo")
    texts = "".join(json.dumps({"text": text}) + "\n" for text in ("a", "b", "crash", "c"))
    results = lines(hexad("score", "toy-echo", "-", stdin=texts.encode(), **PLUGIN).out)
    assert [result.get("text") for result in results] == ["a", "b", None, "c"]
    assert results[2]["error"]["code"] == "internal" and "secret" not in str(results)


def test_a_whole_set_is_never_cut_into_batches(home, tmp_path):
    assert "hexad train toy-rank DATA" in hexad("score", "toy-rank", FOS_FILE, **PLUGIN).err
    add_toy(home, "toy-rank")
    (tmp_path / "in.tsv").write_text("text\n" + "".join(f"{n:03}\n" for n in range(199, -1, -1)))
    results = lines(hexad("score", "toy-rank", tmp_path / "in.tsv", **PLUGIN).out)
    assert [result["rank"] for result in results] == list(range(199, -1, -1))
