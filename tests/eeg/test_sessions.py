"""Live sessions, through a real gateway."""

import json
import queue
from itertools import pairwise

import numpy as np
import pytest
import tritonclient.grpc as triton
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from support import hexad, lines
from support.simulated_eeg import CHANNELS, RATE, motor_run, write_edf

DATA, CUES = motor_run(trials=30)  # longer than a session remembers
DATA = DATA.astype("f4")
EVENTS = [{"onset": at, "label": side} for at, side in CUES]
FIRST = {"ch_names": CHANNELS, "sfreq": RATE}


def socket(server, model="eeg-motor", **more):
    return connect(
        f"{server.url.replace('http', 'ws')}/v1/models/{model}/session", proxy=None, **more
    )


def ask(session, message):
    session.send(json.dumps(message))
    return json.loads(session.recv(30))


def assert_same(found, expected):
    assert [(x["onset"], x["label"]) for x in found] == [(x["onset"], x["label"]) for x in expected]
    for a, b in zip(found, expected, strict=True):
        assert a["scores"] == pytest.approx(b["scores"], abs=1e-4)


@pytest.fixture
def causal(score, tmp_path):
    def run(data=DATA, **more):
        (tmp_path / "a.jsonl").write_text(json.dumps(FIRST | {"data": data.tolist()} | more))
        return score("eeg-motor", tmp_path / "a.jsonl", causal=True)[0].to_json()["trials"]

    return run


def test_a_websocket_gives_what_the_file_does_however_it_is_cut(server, causal):
    cuts = [0, *sorted(np.random.default_rng(0).integers(DATA.shape[1], size=80)), DATA.shape[1]]
    with socket(server) as cued, socket(server) as sliding_cues:
        found = [ask(cued, FIRST | {"events": []})["trials"], ask(sliding_cues, FIRST)["trials"]]
        for start, stop in pairwise(cuts):
            chunk = {"data": DATA[:, start:stop].tolist()}
            events = [x for x in EVENTS if start <= x["onset"] * RATE < stop]
            found[0] += ask(cued, chunk | {"events": events})["trials"]
            found[1] += ask(sliding_cues, chunk)["trials"]
    assert_same(found[0], causal(events=EVENTS))
    assert_same(found[1], causal())
    assert np.mean([x["label"] == x["event"] for x in found[0] if x["label"]]) > 0.9
    # Nothing later than a trial has a say in it.
    assert_same(found[0][:5], causal(DATA[:, : 26 * RATE], events=EVENTS[:5]))


def test_grpc_keeps_a_session_for_each_sequence(server, causal):
    def tensor(name, values, kind):
        return triton.InferInput(name, list(values.shape), kind).set_data_from_numpy(values)

    client, answers = triton.InferenceServerClient(server.grpc), queue.Queue()
    client.start_stream(lambda result, error: answers.put(error or result))
    chunks, found = np.array_split(DATA, 12, 1), {7: [], 8: []}
    for number, chunk in enumerate(chunks):
        inputs = [tensor("data", np.ascontiguousarray(chunk[None]), "FP32")]
        if number == 0:
            inputs += [
                tensor("sfreq", np.array([RATE], "f8"), "FP64"),
                tensor("ch_names", np.array([CHANNELS], object), "BYTES"),
            ]
            inputs += [tensor("events", np.array([json.dumps(EVENTS)], object), "BYTES")]
        for sequence in found:
            edges = {"sequence_start": number == 0, "sequence_end": number == 11}
            client.async_stream_infer("eeg-motor", inputs, sequence_id=sequence, **edges)
            found[sequence] += json.loads(answers.get(timeout=30).as_numpy("trials")[0])
    client.async_stream_infer("eeg-motor", inputs, sequence_id=7)
    assert "this sequence is not open" in str(answers.get(timeout=30))
    client.stop_stream()
    assert_same(found[7], causal(events=EVENTS))
    assert found[7] == found[8]


@pytest.mark.parametrize(
    ("model", "messages", "words"),
    [
        ("eeg-motor", [{"data": [[1]]}], "give `ch_names` and `sfreq`"),
        ("eeg-motor", [FIRST | {"options": {"speed": 1}}], "unknown option 'speed'"),
        ("eeg-motor", [FIRST, {"data": [[1], [2]]}], "the session's 21 channels"),
        ("toy-echo", [{"text": "a"}], "has no live sessions"),
        ("eeg-seizure", [], "hexad train eeg-seizure"),
    ],
)
def test_an_error_is_a_sessions_last_message(server, model, messages, words):
    with socket(server, model) as session:
        replies = [ask(session, message) for message in messages] or [json.loads(session.recv(30))]
        assert words in replies[-1]["error"]["message"]
        with pytest.raises(ConnectionClosed):
            session.recv(30)


def test_another_sites_page_cannot_open_a_session(server):
    with pytest.raises(InvalidStatus), socket(server, origin="http://other.example"):
        pass


def test_an_upload_with_its_events_is_scored_as_here(server, tmp_path):
    files = [write_edf(tmp_path / "a.edf", DATA), tmp_path / "a_events.tsv"]
    files[1].write_text("onset\tlabel\n" + "".join(f"{at}\t{side}\n" for at, side in CUES))
    (here,) = lines(hexad("score", "eeg-motor", files[0]).out)
    assert lines(hexad("score", "eeg-motor", *files, "--url", server.url).out) == [here]
    assert len(here["trials"]) == 30
