"""`hexad lsl`, with real outlets and inlets on loopback."""

import json
import subprocess
import sys

import numpy as np
import pytest

from hexad.errors import BadInput
from hexad_eeg.lsl.alignment import SampleClock
from support import ROOT
from support.loopback import can_isolate, isolated
from support.lsl_lab import CUES, DATA
from support.simulated_eeg import write_edf


@pytest.fixture
def lab(tmp_path, score):
    if not can_isolate():
        pytest.skip("liblsl listens on every interface, so this needs a network namespace")
    path = write_edf(tmp_path / "a.edf", DATA, [*CUES, (1, "start")])

    def run(*more):
        command = isolated(sys.executable, "-m", "support.lsl_lab", path, *more)
        done = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return json.loads(done.stdout), score("eeg-motor", path, causal=True)[0].to_json()["trials"]

    return run


def assert_as_the_file(found, expected):
    assert (found["status"], found["replay"]["status"]) == (0, 0), found
    assert found["heard"] == found["out"]
    assert "not taken as trials: start" in found["err"]
    for live, trial in zip(found["out"], expected, strict=True):
        assert (live["label"], live["event"]) == (trial["label"], trial["event"])
        assert live["onset"] == pytest.approx(trial["onset"], abs=1e-3)
        assert live["scores"] == pytest.approx(trial["scores"], abs=1e-3)


def test_streams_are_aligned_and_decoded_as_their_file_is(lab):
    found, expected = lab()
    assert_as_the_file(found["replayed"], expected)
    own = found["own"]
    assert own["status"] == 0, own["err"]
    assert [x["onset"] for x in own["out"]] == pytest.approx([at for at, _ in CUES], abs=0.02)
    assert [x["timestamp"] for x in own["out"]] == pytest.approx(own["cues"], abs=0.01)
    assert own["out"][5]["problem"].startswith("NaN")
    assert [x["label"] for x in own["out"][6:]] == [side for _, side in CUES[6:]]
    assert (found["unix time"]["status"], found["none"]["status"]) == (1, 1)
    assert "the marker '99' is stamped 1,699,999,9" in found["unix time"]["err"]
    assert "no stream of the type EEG appeared" in found["none"]["err"]


@pytest.mark.slow
def test_a_gateway_decodes_them_alike(lab):
    found, expected = lab("gateway")
    assert_as_the_file(found["gateway"], expected)


def test_a_marker_is_placed_by_samples_that_are_stamped_in_bursts():
    clock, true = SampleClock(250), 700 + np.arange(25_000) / 249
    stamps = true + np.random.default_rng(0).normal(0, 0.01, 2500).repeat(10)
    for part in np.array_split(stamps, 100):
        clock.add(np.zeros((len(part), 1)), part)
    assert clock.onset(true[24_000]) == pytest.approx(96, abs=0.008)
    with pytest.raises(BadInput, match="clock jumped by -7"):
        clock.add(np.zeros((1, 1)), np.array([50.0]))


def test_the_help_imports_none_of_it():
    code = "from hexad.cli import parser; import sys; print(parser().format_help(), *sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert {"lsl", "numpy", "pylsl", "pydantic"} & set(words.split()) == {"lsl"}
