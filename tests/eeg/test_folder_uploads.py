"""A folder of recordings, sent to a real gateway."""

import pytest

from benchmarks.robustness.samples import brainvision
from hexad.client import requests
from hexad.client.blocking import Client
from hexad.files import Source
from hexad_eeg.folders import uploads
from support import lines
from support.simulated_eeg import CHANNELS, RATE, motor_run, write_edf

DATA, CUES = motor_run(trials=6)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def events(cues):
    return "onset\ttrial_type\n" + "".join(f"{at}\t{side}\n" for at, side in cues)


@pytest.fixture
def study(tmp_path):
    """A BIDS set, and a lab's own tree in which files of one name differ from folder to folder."""
    edf = write_edf(tmp_path / "a.edf", DATA).read_bytes()
    bids, lab = tmp_path / "bids", tmp_path / "lab"
    write(bids / "task-mi_events.tsv", events(CUES))
    write(bids / "participants.tsv", "participant_id\tage\nsub-01\t30\n")
    write(bids / "derivatives/sub-01_task-mi_eeg.edf", edf)
    for person in ("sub-01", "sub-02"):
        write(bids / f"{person}/eeg/{person}_task-mi_eeg.edf", edf)
    write(bids / "sub-02/eeg/task-mi_events.tsv", events(CUES[:5]))
    write(bids / "sub-02/sub-02_channels.tsv", "name\tstatus\nCP5\tbad\n")
    for person, samples in (("subject4", DATA), ("subject5", DATA[::-1])):
        for name, content in brainvision(samples, CHANNELS, RATE).items():
            write(lab / person / "day2" / name.replace("run.vhdr", "renamed.vhdr"), content)
        write(lab / person / "day2/renamed_events.tsv", events(CUES))
        write(lab / person / "day2/run1.edf", edf)
    write(lab / "subject4/day2/run1_events.tsv", events(CUES[1:]))
    return tmp_path


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("bids", [("sub-01", 6), ("sub-02", 5)]),
        ("bids/sub-01", [("sub-01", 6)]),
        ("lab", [("subject4", 6), ("subject4", 5), ("subject5", 6), ("subject5", 0)]),
        ("lab/subject4/day2", [("subject4", 6), ("subject4", 5)]),
    ],
)
@pytest.mark.parametrize("large", [2**40, 0], ids=["request", "job"])
def test_a_folder_is_scored_as_here(server, score, study, monkeypatch, folder, expected, large):
    here = [result.to_json() for result in score("eeg-motor", study / folder)]
    cued = [(x["trials"][0]["person"], sum(bool(y["event"]) for y in x["trials"])) for x in here]
    assert cued == expected
    monkeypatch.setattr(requests, "LARGE", large)
    with Client(server.url) as client:
        client.score("eeg-motor", study / folder, study / "out.jsonl")
    assert lines((study / "out.jsonl").read_text()) == here


def test_only_what_is_read_is_sent_and_no_folder_above(study):
    assert sorted(x.upload_name for x in uploads([Source.of(study / "bids")])) == [
        "bids/sub-01/eeg/sub-01_task-mi_eeg.edf",
        "bids/sub-02/eeg/sub-02_task-mi_eeg.edf",
        "bids/sub-02/eeg/task-mi_events.tsv",
        "bids/sub-02/sub-02_channels.tsv",
        "bids/task-mi_events.tsv",
    ]


@pytest.mark.parametrize("label", ["../subject4/a.edf", "/subject4/a.edf", r"C:\subject4\a.edf"])
def test_only_a_relative_name_keeps_its_folders(label, tmp_path):
    assert Source.uploaded(label, tmp_path / "0").upload_name == "a.edf"
