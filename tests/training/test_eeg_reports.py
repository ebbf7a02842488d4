"""What an EEG report says, and the leaks and misreadings that would make it wrong."""

import datetime
import io

import mne
import numpy as np
import pandas as pd
import pytest
from scipy.signal import resample_poly
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from hexad.errors import BadInput
from hexad.files import Source
from hexad.scoring.train import evaluate, train
from hexad_eeg.seizure import annotations
from hexad_eeg.seizure.risk import AlarmDetector
from hexad_eeg.signal.recording import Event, from_array
from support.simulated_eeg import RATE, background, motor_run, write_days, write_edf

CAP = ["C3", "Cz", "C4"]


def trained(recipe, *files, **options):
    return train(recipe, list(map(Source.of, files)), "mine", options)


def run(path, seed, effect=0.7, **more):
    data, cues = motor_run(seed, 16, effect)
    return write_edf(path, data[8:13:2], cues, CAP, **more)


def test_the_report_has_what_a_paper_needs(tmp_path):
    for number in range(4):
        run(tmp_path / f"x{number}.edf", number, cue_seconds=1.25)
    rows = "".join(f"x{n}.edf,{'ann' if n < 2 else '=bo'},{n % 2}\n" for n in range(4))
    (tmp_path / "people.csv").write_text("file,person,session\n" + rows)
    bundle = trained("eeg-motor", tmp_path, calibration=[])
    report, scores = bundle.manifest.report, bundle.manifest.report.metrics
    assert report.notes[0] == (
        "it uses the window 0.4 to 4 s, at 160 Hz, of 3 channels (C3, CZ, C4) in the recorded "
        "reference, in the band 7 to 32 Hz"
    )
    table = pd.read_csv(io.BytesIO(bundle.read("predictions.csv")))
    assert set(table.person) == {"ann", "'=bo"}
    for protocol, suffix in (("across_people", ""), ("across_sessions", ": across_sessions")):
        own = table[table.protocol == protocol]
        assert len(own) == 64 and scores[protocol] == (own.label == own.event).mean() > 0.7
        for name in ("csp_lda", "tangent_space"):
            assert scores[name + suffix] == (own[name] == own.event).mean() > 0.6
    own = table[table.protocol == "across_people"]
    assert scores["kappa"] == pytest.approx(cohen_kappa_score(own.event, own.label))
    assert scores["auc"] == pytest.approx(roc_auc_score(own.event == "left", own.score_left), 1e-3)
    assert scores["p_value"] < 0.01
    shuffled = trained("eeg-motor", tmp_path, calibration=[], shuffle=True).manifest.report
    assert shuffled.metrics["p_value"] > 0.05 and "no better than chance" in shuffled.notes[-1]


def test_a_copy_is_known_by_its_signal_and_a_person_by_name(tmp_path):
    files = [run(tmp_path / f"P01_run{n}.edf", n, effect=1) for n in (1, 2)]
    alone = trained("eeg-motor", *files).manifest.report.metrics
    raw = mne.io.read_raw(files[1], preload=True, verbose="error")
    raw.crop(20).filter(1, 40, verbose="error").set_eeg_reference(verbose="error")
    raw.resample(250).save(copy := tmp_path / "clean_raw.fif", verbose="error")
    report = trained("eeg-motor", *files, copy).manifest.report
    assert report.metrics == alone
    assert "clean_raw.fif is a copy of P01_run2.edf, so 13 of its trials" in report.notes[1]
    for path, words in [
        (copy, "1 of these files trained the model, by their signal"),
        (run(tmp_path / "p1_run9.edf", 9), "p1 trained the model, going by the name"),
        (run(tmp_path / "P02_run1.edf", 8), "no file trained the model"),
    ]:
        assert words in evaluate("mine", [Source.of(path)], {}).split


def test_a_small_cap_calibrates_its_own_shipped_model(tmp_path):
    config = trained("eeg-motor", run(tmp_path / "a.edf", 1), base="eeg-motor").manifest.config
    assert (config["preparation"]["channels"], config["caps"]) == (["C3", "CZ", "C4"], [])


def test_montages_that_differ_share_the_channels_that_can_be_derived(tmp_path):
    data, cues = motor_run(5)
    pairs = write_edf(tmp_path / "b.edf", data[[8, 10]] - data[[10, 12]], cues, ["C3-Cz", "Cz-C4"])
    bundle = trained("eeg-motor", run(tmp_path / "a.edf", 1, 0.35), pairs)
    assert bundle.manifest.config["preparation"]["channels"] == ["C3-CZ", "CZ-C4"]
    assert bundle.manifest.report.metrics["accuracy"] > 0.9


def seizures_in(notes, rules=None):
    recording = from_array("a.edf", ["CZ"], RATE, np.zeros((1, 1)))
    recording.events = [Event(*note) for note in notes]
    marks, passed_over = annotations.seizure_marks(recording, rules)
    return annotations.paired(marks)[0], passed_over


def test_only_annotations_that_say_a_seizure_happened_are_one():
    others = ["no seizure, patient eating", "seizure?", "post-ictal", "seizure meds given"]
    others += ["interictal spikes", "Seizure button test", "possible sz", "non-seizure event"]
    notes = [(100, "Seizure start"), (110, "clinical seizure onset"), (160, "Seizure end")]
    notes += [(900, "Focal seizure #2", 30), (2000, "SZ_ON"), (2500, "sz_off"), (4000, "fnsz", 9)]
    notes += [(5000, "sz_foc_a", 20), (7000, "Anfall"), *enumerate(others, 8000)]
    spans = [(100, 160), (900, 930), (2000, 2500), (4000, 4009), (5000, 5020)]
    assert seizures_in(notes) == (spans, others)
    assert seizures_in(notes, "Anfall:start,seizure?:end")[0] == [(7000, 8001)]


SIENA = """File name: PN06-1.edf
Registration start time: 16.49.25
Registration end time: 16.59.05
Seizure start time: 16.55.25 (CLINICAL ONSET); 16.55.31 (ELECTRIC ONSET)
Seizure end time: 16.56.00
"""


@pytest.mark.parametrize(
    ("right", "typed", "words"),
    [
        ("16.49", "1 6.49", "pn06 has 1 seizures, 12 windows before"),
        (
            "PN06-1",
            "PNO6-1",
            r"line 1: no recording is named PNO6-1\.edf, and PN06-1\.edf is in no",
        ),
        ("PN06-1", "PN06-", "no recording is named PN06-.edf"),
        ("16.56", "17.56", r"16\.55\.25 to 17\.56\.00 ends after PN06-1\.edf does"),
        ("16.49", "13.49", r"start at 13\.49\.25, but its header says 16\.49\.25"),
        ("16.59", "18.59", "last 7,780 s, but it lasts 600 s"),
        ("16.56.00", "16.5.600", "line 5: the time '16.5.600' cannot be read"),
        ("16.56", "16.54", "line 5: this seizure ends before it starts"),
    ],
)
def test_a_list_is_checked_against_its_files(tmp_path, right, typed, words):
    data = background(np.random.default_rng(0), 1, 64 * 600)
    write_edf(tmp_path / "PN06-1.edf", data, (), ["Cz"], 64, starttime=datetime.time(16, 49, 25))
    (tmp_path / "Seizures-list-PN06.txt").write_text(SIENA.replace(right, typed))
    with pytest.raises(BadInput, match=words):
        trained("eeg-seizure", tmp_path)


def test_gain_and_a_seizures_wake_raise_no_alarm_and_a_late_one_does_not_count(score, tmp_path):
    days = write_days(tmp_path / "days", 8, [1.5, 4.5], 3, each=4)
    report = trained("eeg-seizure", days, lead=4).manifest.report
    assert report.notes[0].endswith("counts if it comes 4 to 15 minutes before a seizure")
    assert report.metrics["sensitivity"] == 1 and report.metrics["median_lead_minutes"] > 12
    raw = mne.io.read_raw(days / "chb90_01.edf", verbose="error")
    data, names = raw.get_data(tmax=7200) * 1e6, raw.ch_names
    louder = data * np.where(np.arange(data.shape[1]) < 64 * 600, 1, 2)
    files = [
        write_edf(tmp_path / f"{n}.edf", x, (), names, 64) for n, x in enumerate([data, louder])
    ]
    plain, doubled = (result.output for result in score("mine", *files))
    assert [x.risk for x in doubled.windows] == pytest.approx(
        [x.risk for x in plain.windows], abs=0.01
    )
    assert [4500 < x.time < 4700 for x in plain.alarms + doubled.alarms] == [True, True]
    renamed = write_edf(tmp_path / "x.edf", louder, [(5400, "seizure")], names, 64)
    assert "by their signal (x.edf)" in evaluate("mine", [Source.of(renamed)], {}).split
    write_edf(days / "chb90_09.edf", resample_poly(data, 2, 1, 1), (), names, 128)
    with pytest.raises(BadInput, match=r"chb90_0.\.edf is a copy of chb90_0."):
        trained("eeg-seizure", days)
    late = trained("eeg-seizure", *days.glob("*_0[12].edf"), *days.glob("*.txt"), lead=14)
    assert late.manifest.report.metrics["sensitivity"] < 1


def test_no_alarm_sounds_in_or_after_a_burst_or_a_marked_seizure():
    times = np.arange(5.0, 2000, 5)
    logits, burst = np.where(times > 1000, 5.0, -1), np.where((times > 1000) & (times < 1060), 2, 0)
    for seizures, amplitudes, first in [
        ((), None, 1060),
        ((), burst, 1350),
        ([(1000, 1060)], None, 1355),
    ]:
        _, alarms = AlarmDetector(0.7, 900, 5, seizures).update(times, logits, amplitudes)
        assert times[alarms[0]] == pytest.approx(first, abs=25)
