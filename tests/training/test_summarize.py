import json

import pytest
import transformers

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.store import Store
from hexad_summarize.minutes.schemas import ActionItem, Decision
from hexad_training.common.lora import named
from hexad_training.summarize import bases, metrics
from hexad_training.summarize.data import Split, read_meetings
from support import MEETINGS, ROOT, hexad, lines

INVENTED = ROOT / "training" / "data" / "meetings"


@pytest.fixture
def three(tmp_path):
    rows = (INVENTED / "invented_dev.jsonl").read_text().splitlines()
    (tmp_path / "three.jsonl").write_text("\n".join(rows[:3]))
    return tmp_path / "three.jsonl"


def meetings(tmp_path, *rows):
    (tmp_path / "m.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return read_meetings([Source.of(tmp_path / "m.jsonl")])


def test_no_meeting_is_in_two_parts_of_a_split():
    every = read_meetings([Source.of(INVENTED / f"invented_{x}.jsonl") for x in ("dev", "test")])
    split = Split.of(every, None, "*_test*", 0)
    names = [meeting.meeting for part in (split.train, split.dev, split.test) for meeting in part]
    assert sorted(names) == sorted(meeting.meeting for meeting in every)
    assert {meeting.file for meeting in split.train + split.dev} == {"invented_dev.jsonl"}


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"meeting": "a", "actions": [{"evidence": [1]}]}, "line 1: 1 is no utterance"),
        ({"meeting": "a", "utterances": []}, "line 2: a already has utterances"),
        ({"meeting": "b", "actions": []}, "line 2: utterances: it is missing"),
    ],
)
def test_bad_labels_are_refused_with_their_place(tmp_path, second, message):
    with pytest.raises(BadInput, match=message):
        meetings(tmp_path, {"meeting": "a", "utterances": [{"text": "Hello."}]}, second)


def test_an_action_is_matched_once_and_owners_are_read_from_its_text(tmp_path):
    said = [{"speaker": who, "text": "Hello."} for who in ("Head Chef", "Sous Cook") * 2]
    notes = [
        {"text": "The head chef will cook.", "evidence": [0, 1]},
        {"text": "The team will eat.", "evidence": [3]},
    ]
    found = [
        ActionItem(text="", owner=owner, due=None, evidence=[n], score=1)
        for n, owner in ((0, "Head Chef"), (1, "Head Chef"), (3, "Sous Cook"))
    ]
    given = meetings(tmp_path, {"utterances": said, "actions": notes})
    scores = metrics.report("m", "", given, [metrics.Attempt("", found, [], {0, 2})]).metrics
    assert (scores["action_f1"], scores["detector_f1"], scores["owner_accuracy"]) == (
        0.8,
        0.4,
        0.5,
    )


def test_evidence_a_line_away_matches_and_optional_items_count_neither_way(tmp_path):
    labelled = {
        "utterances": [{"text": "Hello."}] * 20,
        "actions": [{"evidence": [1]}, {"evidence": [18]}],
        "decisions": [{"evidence": [5], "outcome": "rejected"}],
        "optional": [{"evidence": [9]}],
    }
    found = [
        ActionItem(text="", owner=None, due=None, evidence=[n], score=1) for n in (2, 9, 13, 18)
    ]
    decisions = [Decision(text="", outcome="adopted", evidence=[5], score=1)]
    attempt = metrics.Attempt("", found[:3], decisions, set(), found[3:])
    scores = metrics.report("m", "", meetings(tmp_path, labelled), [attempt]).metrics
    assert (scores["action_precision"], scores["action_recall"]) == (0.5, 0.5)
    assert (scores["action_recall_with_possible"], scores["rejected_as_adopted"]) == (1, 1)


@pytest.mark.slow
def test_the_shipped_model_beats_the_baseline_on_meetings_it_never_saw(three):
    report = json.loads(hexad("evaluate", "meeting-minutes", three).out)
    for metric, floor in {"action_f1": 0.75, "owner_accuracy": 0.85, "rouge1": 40}.items():
        assert report["metrics"][metric] > max(floor, report["baseline"][metric])


@pytest.mark.slow
def test_the_detector_is_tuned_from_the_shipped_one(three, tmp_path):
    done = hexad("train", "meeting-detector", three, "--name", "ours", "--set", "steps=2")
    assert done.status == 0, done.err
    assert json.loads(done.out)["split"].startswith("by meeting: 1 to train, 1 to set thresholds")
    old, new = (Store().open(name).manifest.checksums for name in ("meeting-minutes", "ours"))
    assert {name for name in old if old[name] != new[name]} == {
        "encoder/adapter.safetensors",
        "heads.safetensors",
    }


@pytest.mark.slow
def test_a_summariser_from_a_folder_is_fine_tuned_and_outlives_the_folder(three, tmp_path):
    name, folder = "google/flan-t5-small", tmp_path / "small"
    for loader in (transformers.AutoModelForSeq2SeqLM, transformers.AutoTokenizer):
        loader.from_pretrained(name).save_pretrained(folder)
    options = ["--name", "ours", "--set", "steps=3", "--set", f"summariser={folder}"]
    cache = {"HEXAD_CACHE": str(tmp_path / "cache")}
    done = hexad("train", "meeting-summariser", three, *options)
    assert done.status == 0, done.err
    folder.rename(tmp_path / "gone")
    scored = hexad("score", "ours", MEETINGS / "clinic.txt", **cache)
    assert scored.err.count("this happens once") == 2
    (result,) = lines(scored.out)
    assert (result["written_by"], len(result["action_items"])) == ("small", 4)
    assert str(tmp_path) not in Store().open("ours").manifest.model_dump_json(include={"config"})


def test_a_hub_model_is_pinned_to_a_commit():
    network, files = named("google/flan-t5-small", bases.SUMMARISER)
    assert (len(network.revision), files) == (40, {})


def test_a_model_that_cannot_be_had_is_a_clear_error(tmp_path):
    empty = {name: str(tmp_path / name) for name in ("HEXAD_CACHE", "HF_HOME")}
    done = hexad("score", "meeting-minutes", MEETINGS / "clinic.txt", HF_HUB_OFFLINE="1", **empty)
    assert done.status == 1
    assert "roberta-base could not be loaded" in done.err
    left = {path.suffix or path.name for path in (tmp_path / "HEXAD_CACHE").iterdir()}
    assert left <= {".lock", "uses"}
