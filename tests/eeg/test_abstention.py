"""What gets no label, and which model answers a small cap."""

import numpy as np
import pytest
from scipy.signal import lfilter

from hexad.errors import BadInput
from hexad.models.loaded import Model
from hexad.models.store import Store
from hexad_eeg.inputs import Signal
from support.simulated_eeg import CHANNELS, RATE, motor_run, write_edf

DATA, CUES = motor_run()
TIME, WHITE = np.arange(DATA.shape[1]) / RATE, np.random.default_rng(0).normal(size=DATA.shape)
GAINS = np.linspace(0.5, 1.5, len(DATA))[:, None]
NOT_EEG = {
    "white noise": 20 * WHITE,
    "noise, unrelated": lfilter([5], [1, -0.95], WHITE),
    "pulses like an ECG's": 300 * GAINS * np.exp(-(((TIME % 0.83 - 0.4) / 0.02) ** 2)) + 5 * WHITE,
    "mains hum": 100 * GAINS * np.sin(2 * np.pi * 50.02 * TIME),
}


@pytest.mark.parametrize("kind", NOT_EEG)
def test_what_is_not_eeg_gets_no_label(score, tmp_path, kind):
    whole = write_edf(tmp_path / "a.edf", NOT_EEG[kind], CUES)
    cap = write_edf(tmp_path / "b.edf", NOT_EEG[kind][8:13:2], CUES, CHANNELS[8:13:2])
    for result in score("eeg-motor", whole, cap) + score("eeg-motor", whole, causal=True, step=2):
        assert not any(x.label or x.scores for x in result.output.trials)
        assert f"not EEG: {kind}" in result.output.notes[-1]


def test_eeg_under_hum_is_decoded_and_one_noisy_trial_is_not(score, tmp_path):
    data = DATA + NOT_EEG["mains hum"]
    data[:, 7 * RATE : 11 * RATE] = NOT_EEG["white noise"][:, : 4 * RATE]
    trials = score("eeg-motor", write_edf(tmp_path / "a.edf", data, CUES))[0].output.trials
    assert [x.label for x in trials] == [CUES[0][1], None, *(side for _, side in CUES[2:])]


def test_a_run_that_cannot_be_recentred_gets_no_labels(score, tmp_path):
    def decoded(cues, **options):
        return score("eeg-motor", write_edf(tmp_path / "a.edf", DATA, cues), **options)[0].output

    for cues, words in ((CUES[:1], "under 4"), ([x for x in CUES if x[1] == "left"], "one class")):
        assert all(words in x.problem and not x.label for x in decoded(cues).trials)
        assert not any(x.label for x in decoded(cues, causal=True).trials)
    assert [bool(x.label) for x in decoded(CUES, causal=True).trials[:3]] == [False] * 3
    unknown = decoded([(at, "go") for at, _ in CUES])
    assert [x.label for x in unknown.trials] == [side for _, side in CUES]
    assert unknown.notes == ["the marks are all go; if that is one class, the labels mean nothing"]


def test_a_session_has_a_files_notes_once_and_refuses_cues_of_another_clock():
    task, about = Model(Store().open("eeg-motor")).task, {"ch_names": CHANNELS, "sfreq": RATE}
    answer = task.open(first := Signal(**about), task.options())
    chunks = np.array_split((DATA - DATA[3])[:, : 9 * RATE], 30, 1)
    answers = [answer(first), *(answer(Signal(data=x.tolist())) for x in chunks)]
    notes = [note for x in answers for note in x.notes]
    assert notes[0].endswith("it answers even during rest") and len(set(notes)) == len(notes)
    assert "interpolated, being missing or bad: FCZ" in notes
    assert [bool(x.label) for answer in answers for x in answer.trials] == [False] * 3 + [True] * 4
    answer = task.open(Signal(**about, events=[]), task.options())
    with pytest.raises(BadInput, match="an event is at 86,000 s"):
        answer(Signal(events=[{"onset": 86_000}]))
    with pytest.raises(BadInput, match="the markers 1, 2, 4 cannot all be"):
        answer(Signal(events=[{"onset": 1, "marker": x} for x in "124"]))


@pytest.mark.parametrize(
    ("size", "names"),
    [
        (19, "Fp1 Fp2 F7 F3 Fz F4 F8 T3 C3 Cz C4 T4 T5 P3 Pz P4 T6 O1 O2"),
        (8, "F3 F4 C3 Cz C4 P3 Pz P4"),
        (3, "Fz C3 Cz C4 Pz PO7 Oz PO8"),
        (2, "Fp1 Fp2 C3 C4 P7 P8 O1 O2"),
    ],
)
def test_the_shipped_model_for_a_cap_is_chosen_by_its_channels(score, tmp_path, size, names):
    nearest = {"F3": "FC3", "F4": "FC4", "P3": "CP3", "P4": "CP4", "T3": "C5", "T4": "C6"}
    rows = [nearest.get(x, x if x in CHANNELS else "CPz") for x in names.split()]
    data = DATA[list(map(CHANNELS.index, rows))] + 3 * WHITE[: len(rows)]
    (result,) = score("eeg-motor", write_edf(tmp_path / "a.edf", data, CUES, names.split()))
    assert np.mean([x.label == x.event for x in result.output.trials]) > 0.9
    scores = Store().open("eeg-motor").manifest.report.metrics
    assert f"for {size}-channel caps" in result.output.notes[0]
    assert f"is {scores[f'accuracy: cap-{size}']:.0%} where" in result.output.notes[0]
    assert scores[f"accuracy_low: cap-{size}"] > scores["chance"]
