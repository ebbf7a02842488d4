"""Minutes through the command, the server and an endpoint, and in each format."""

import csv
import io
import json
import shutil
import subprocess
import sys
import time
import wave
from pathlib import Path

import httpx
import numpy as np
import pytest
import tritonclient.grpc as triton

from hexad.serving.supervisor import free_ports
from support import MEETINGS, ROOT, hexad, lines
from support.mock_llm import completion, mock_llm

CLINIC = MEETINGS / "clinic.txt"
OWNERS = ["Jonas Lind", "Fatima Rahman", "Grace Mutua", "Everyone"]
REWORDS = "--set", "merge=recursive"  # with a part of the paper's method, an endpoint only rewords
ROUTE = "/v1/models/meeting-minutes/predict"


def owners(result):
    return [item["owner"] for item in result["action_items"]]


def test_every_interface_gives_the_same_minutes(server):
    (here,) = lines(hexad("score", "meeting-minutes", CLINIC).out)
    assert owners(here) == OWNERS
    assert lines(hexad("score", "meeting-minutes", CLINIC, "--url", server.url).out) == [here]
    inputs = [{"id": "clinic", "transcript": CLINIC.read_text()}, {"recording": "/no/file.wav"}]
    posted, refused = server.http.post(ROUTE, json={"inputs": inputs}).json()["results"]
    assert posted == here
    assert refused["error"]["code"] == "bad_input"
    tensor = triton.InferInput("transcript", [1], "BYTES")
    tensor.set_data_from_numpy(np.array([CLINIC.read_text()], object))
    reply = triton.InferenceServerClient(server.grpc).infer("meeting-minutes", [tensor])
    assert json.loads(reply.as_numpy("action_items")[0]) == here["action_items"]


def test_one_bad_file_does_not_cost_the_others_their_minutes(tmp_path):
    (tmp_path / "empty.vtt").write_text("WEBVTT\n")
    done = hexad(
        "score", "meeting-minutes", tmp_path / "empty.vtt", CLINIC, "-o", tmp_path / "m.md"
    )
    page = (tmp_path / "m.md").read_text()
    assert done.status == 1
    assert "empty.vtt: there is no speech" in done.err
    assert "Failed: empty.vtt" in page
    assert all(f"- [ ] **{owner}:** " in page for owner in OWNERS)
    assert "(due: before the 15th)" in page


def test_what_people_said_stays_text_in_every_format(server):
    said = "I'll send <img src=x> and [the link](x.example) to the board by Friday."
    body = {"inputs": [{"utterances": [{"speaker": "=Ann <b>", "text": said}]}]}
    page, markdown, table = (
        server.http.post(ROUTE, params={"format": form}, json=body).text
        for form in ("html", "md", "csv")
    )
    assert "&lt;img" in page and "<img" not in page and "<b>" not in page
    assert r"\<img src=x\> and \[the link\](" in markdown
    (row,) = csv.DictReader(io.StringIO(table))
    assert (row["owner"], row["due"]) == ("'=Ann <b>", "by Friday")
    assert list(row) == ["id", "text", "owner", "due", "evidence", "score", "due_date", "error"]


@pytest.mark.slow
def test_an_endpoint_that_only_rewords_gets_no_invention_or_wrong_owner_into_the_minutes():
    def reply(prompt):
        if "task" in prompt.rpartition("\n")[2]:
            wrong = "seal" in prompt.partition("*")[2]
            return completion("Jonas will call the engineer." if wrong else "Buy 99 Acme fridges.")
        return completion("The team discussed it. Zelda paid 99 euros. Topic: Acme")

    with mock_llm() as mock:
        mock.reply = reply
        (result,) = lines(hexad("score", "meeting-minutes", CLINIC, *REWORDS, **mock.variables).out)
        asked = len(mock.requests)
        local = hexad("score", "meeting-minutes", CLINIC, "--set", "local=true", **mock.variables)
        assert len(mock.requests) == asked
        mock.reply = lambda _: (500, "{}")
        failed = hexad("score", "meeting-minutes", CLINIC, **mock.variables)
    assert (result["written_by"], result["summary"]) == ("mock", "The team discussed it.")
    assert owners(result) == OWNERS
    assert all(item["text"].startswith("“") for item in result["action_items"])
    assert not any(word in json.dumps(result) for word in ("Acme", "Zelda", "99 "))
    assert lines(local.out)[0]["written_by"] == "google/flan-t5-base"
    assert failed.status == 1 and "answered 500" in failed.err


@pytest.mark.slow
def test_a_real_openai_compatible_server_writes_the_minutes():
    model, ((host, port),) = "HuggingFaceTB/SmolLM2-135M-Instruct", free_ports([("127.0.0.1", 0)])
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--device", "cpu"]
    with subprocess.Popen([*command, "--host", host, "--port", str(port)]) as server:
        try:
            while server.poll() is None:
                try:
                    httpx.get(f"http://{host}:{port}/health", trust_env=False)
                    break
                except httpx.TransportError:
                    time.sleep(0.5)
            variables = {"HEXAD_LLM_URL": f"http://{host}:{port}/v1", "HEXAD_LLM_MODEL": model}
            talk = b"Ann: The oven lost heat again today. Bo, can you call Ed about it?\nBo: Sure."
            done = hexad("score", "meeting-minutes", "-", *REWORDS, stdin=talk, **variables)
        finally:
            server.terminate()
    (result,) = lines(done.out)
    assert (result["written_by"], owners(result)) == (model, ["Bo"])
    assert result["summary"]


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng to make a recording")
@pytest.mark.slow
def test_a_recording_goes_through_whisper(tmp_path):
    said = "Good morning. The printer is broken again. Maria, please order a new printer by Friday."
    subprocess.run(
        ["espeak-ng", "-v", "en-us", "-s", "140", "-w", tmp_path / "call.wav", said], check=True
    )
    with wave.open(str(tmp_path / "silent.wav"), "wb") as silent:
        silent.setparams((1, 2, 16000, 0, "NONE", ""))
        silent.writeframes(bytes(64000))
    (tmp_path / "list.mp3").write_text("ffconcat version 1.0\nfile call.wav\n")
    labelled = (ROOT / "training/data/meetings/invented_dev.jsonl").read_text().splitlines()[0]
    options = ["--name", "quick", "--set", "steps=0", "--set", "whisper=openai/whisper-base"]
    assert hexad("train", "meeting-summariser", "-", *options, stdin=labelled.encode()).status == 0
    files = [tmp_path / name for name in ("call.wav", "silent.wav", "list.mp3")]
    call, silent, playlist = lines(hexad("score", "quick", *files).out)
    assert [(x["owner"], x["due"]) for x in call["action_items"]] == [("Maria", "by Friday")]
    assert call["topics"][0]["end"] > 3
    assert "no speech" in silent["error"]["message"]
    assert "cannot be read" in playlist["error"]["message"]
