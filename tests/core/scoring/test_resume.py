import gzip
import json
import os
import subprocess

import pytest

from hexad.scoring.journal import entry_of, restore
from hexad.task import Result
from support import EXAMPLES, FOS, FOS_FILE, HEXAD, PLUGIN, add_toy, hexad, lines, until

COUNT = 64 * 6


@pytest.fixture
def interrupted(home, tmp_path):
    """The command of a run that was killed after some batches."""
    add_toy(home, "toy-echo")
    rows = "".join(json.dumps({"text": str(n)}) + "\n" for n in range(COUNT))
    (path := tmp_path / "in.jsonl").write_text(rows)
    command = ["score", "toy-echo", path, "-o", tmp_path / "out.jsonl", "--set", "seconds=0.2"]
    with subprocess.Popen([HEXAD, *command], env=os.environ | PLUGIN) as killed:
        until(lambda: [x for x in home.glob("scoring/*.sqlite") if x.stat().st_size > 16_000])
        until(lambda: not list(home.glob("scoring/*-journal")))
        killed.kill()
    assert not (tmp_path / "out.jsonl").exists()
    return command


def batches_scored(command, tmp_path):
    assert hexad(*command, **PLUGIN).status == 0
    results = lines((tmp_path / "out.jsonl").read_bytes())
    assert [x["text"] for x in results][:COUNT] == [str(n) for n in range(COUNT)]
    return results[COUNT - 1]["calls"]


def test_the_same_command_goes_on_and_leaves_nothing_behind(interrupted, home, tmp_path):
    assert batches_scored(interrupted, tmp_path) < 6
    assert not [*home.glob("scoring/*"), *tmp_path.glob(".*")]


@pytest.mark.parametrize("changed", ["input", "option", "model"])
def test_a_change_starts_afresh(interrupted, home, tmp_path, changed):
    if changed == "input":
        with (tmp_path / "in.jsonl").open("a") as file:
            file.write('{"text": "more"}\n')
    elif changed == "model":
        add_toy(home, "toy-echo")
    else:
        interrupted[-1] = "seconds=0"
    assert batches_scored(interrupted, tmp_path) == 6


def test_a_file_whose_name_is_not_utf8_is_scored(tmp_path):
    (path := tmp_path / os.fsdecode(b"g\xe8ne.fa")).write_bytes(FOS_FILE.read_bytes())
    assert lines(hexad("score", "splice-sites", path).out)[0]["id"] == "FOS"


def test_a_home_that_cannot_be_written_costs_only_the_resuming(home):
    add_toy(home, "toy-echo")
    (home / "scoring").touch()
    done = hexad("score", "toy-echo", "-", "--set", "seconds=0.6", stdin=b'{"text": "a"}', **PLUGIN)
    assert done.status == 0 and "could not be resumed" in done.err


@pytest.mark.parametrize(
    ("model", "files", "options"),
    [
        ("splice-variants", ["splice/fos.vcf"], {"reference": str(FOS_FILE)}),
        ("splice-window", ["splice/windows.csv"], {}),
        ("hic-forecast", ["hic/day1.cool", "hic/day2.cool", "hic/day3.cool"], {}),
        ("hic-tads", ["hic/day3.cool"], {}),
        ("hic-changes", ["hic-changes/control_rep1.cool", "hic-changes/treated_rep1.cool"], {}),
        ("eeg-motor", ["eeg/hands.edf"], {}),
    ],
)
def test_a_journal_gives_back_the_very_results(score, model, files, options):
    scored = score(model, *(EXAMPLES / name for name in files), **options)
    restored = [Result(x.id, x.place) for x in scored]
    restore(restored, entry_of(scored), type(scored[0].output), retry=False)
    assert entry_of(restored) == entry_of(scored)
    assert [json.dumps(x.to_json()) for x in restored] == [json.dumps(x.to_json()) for x in scored]


def test_folders_globs_and_object_stores(tmp_path, monkeypatch):
    from moto.server import ThreadedMotoServer
    from pyarrow.fs import FileSystem

    (genes := tmp_path / "genes" / "sub").mkdir(parents=True)
    for number in (10, 2):
        (genes / f"g{number}.fa.gz").write_bytes(gzip.compress(f">g{number}\n{FOS}".encode()))
    (genes / "notes.pdf").touch()
    done = hexad("score", "splice-sites", genes.parent)
    assert [x["id"] for x in lines(done.out)] == ["g2", "g10"] and "notes.pdf" in done.err
    assert hexad("score", "splice-sites", f"{tmp_path}/**/*.gz").out == done.out

    (s3 := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    try:
        endpoint = "http://{}:{}".format(*s3.get_host_and_port())
        given = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b"}
        for name, value in (given | {"EC2_METADATA_DISABLED": "true"}).items():
            monkeypatch.setenv(f"AWS_{name}", value)
        query = "?region=us-east-1"  # or the library would ask Amazon for it
        store, _ = FileSystem.from_uri(f"s3://lab{query}&allow_bucket_creation=true")
        store.create_dir("lab")
        for path in genes.glob("*.gz"):
            with store.open_output_stream(f"lab/in/{path.name}", compression=None) as copy:
                copy.write(path.read_bytes())
        assert hexad("score", "splice-sites", f"s3://lab/in/{query}").out == done.out
        hexad("score", "splice-sites", f"s3://lab/in/*.gz{query}", "-o", f"s3://lab/o.jsonl{query}")
        assert store.open_input_file("lab/o.jsonl").read() == done.out
        assert "no such object" in hexad("score", "splice-sites", f"s3://lab/x.fa{query}").err
    finally:
        s3.stop()
