"""One recording, saved in every way that users save it, and the faults that it may have."""

import gzip
import json
from contextlib import ExitStack

import edfio
import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat
from scipy.signal import resample_poly

from hexad.errors import BadInput
from hexad.files import Source
from hexad_eeg.formats import seizures
from hexad_eeg.formats.files import recording_files
from hexad_eeg.signal import channels
from hexad_eeg.signal.events import select_trials
from hexad_eeg.signal.recording import Event, from_array
from hexad_eeg.signal.windows import Epocher, Preprocessing
from support.simulated_eeg import CHANNELS, RATE, motor_run, write_edf

DATA, CUES = motor_run()
ONSETS, SIDES = map(list, zip(*CUES, strict=True))
EVENTS = "onset\tduration\ttrial_type\n" + "".join(f"{at}\t4\t{side}\n" for at, side in CUES)


def lefts(result):
    assert result.output, result.error
    return [trial.scores and trial.scores["left"] for trial in result.output.trials]


def frame(data=DATA, names=CHANNELS, rate=RATE):
    table = pd.DataFrame(data.T, columns=names)
    table.insert(0, "timestamps", 1.7e9 + np.arange(len(table)) / rate)
    table["Marker"] = ""
    table.loc[[round(at * rate) for at in ONSETS], "Marker"] = SIDES
    return table


def test_every_format_and_spelling_gives_the_same_trials(score, tmp_path):
    plain = write_edf(tmp_path / "plain.edf", DATA, CUES)
    names = [f"EEG {name.upper()}-Ref" for name in CHANNELS[::-1]]
    write_edf(
        tmp_path / "ODD.EDF", [*DATA[::-1], DATA[0] * 0, DATA[3]], CUES, [*names, "ECG", names[0]]
    )
    (tmp_path / "zipped.edf.gz").write_bytes(gzip.compress(plain.read_bytes()))
    codes = np.zeros(DATA.shape[1])
    codes[[int(at * RATE) for at in ONSETS]] = [1 + (side == "right") for side in SIDES]
    info = mne.create_info([*CHANNELS, "STI 014"], RATE, ["eeg"] * 21 + ["stim"])
    raw = mne.io.RawArray(np.vstack([DATA * 1e-6, codes]), info, first_samp=999, verbose="error")
    raw.save(tmp_path / "stim_raw.fif", verbose="error")
    header, _, rows = frame().to_csv(index=False).partition("\n")
    (tmp_path / "units.csv").write_text(f"Session 1\n{header}\ns{',uV' * 21},\n{rows}")
    table = frame(DATA * 1e-6 + 0.01)
    table.assign(timestamps=table.timestamps * 1000).to_csv(
        tmp_path / "ms.csv", sep=";", decimal=",", index=False
    )
    folder = tmp_path / "bids" / "sub-01" / "eeg"
    folder.mkdir(parents=True)
    write_edf(folder / "sub-01_task-x_eeg.edf", DATA)
    (folder / "sub-01_task-x_events.tsv").write_text(EVENTS)
    events = [{"onset": at, "label": side} for at, side in CUES]
    record = {"data": DATA.tolist(), "ch_names": CHANNELS, "sfreq": RATE, "events": events}
    (tmp_path / "a.jsonl").write_text(json.dumps(record))
    first, *others = score("eeg-motor", plain, *(x for x in tmp_path.iterdir() if x.name != "home"))
    assert [trial.label for trial in first.output.trials] == SIDES
    assert len(others) == 8
    for result in others:
        assert lefts(result) == pytest.approx(lefts(first), abs=2e-3), result.id
        assert [trial.onset for trial in result.output.trials] == ONSETS
    faster = write_edf(tmp_path / "fast.edf", resample_poly(DATA, 25, 8, 1), CUES, rate=500)
    assert lefts(score("eeg-motor", faster)[0]) == pytest.approx(lefts(first), abs=0.02)


def test_the_default_ignores_slow_potentials(score, tmp_path):
    eyes = DATA.copy()
    for at, side in CUES:  # a look towards the wrong side, far larger than the rhythms
        shape = 60 * np.sin(np.linspace(0, np.pi, 3 * RATE)) * (1 if side == "left" else -1)
        eyes[:, int(at * RATE) :][:, : 3 * RATE] += np.outer(np.tile(np.arange(-3, 4), 3), shape)
    files = write_edf(tmp_path / "a.edf", DATA, CUES), write_edf(tmp_path / "b.edf", eyes, CUES)
    assert lefts(score("eeg-motor", files[1])[0]) == pytest.approx(
        lefts(score("eeg-motor", files[0])[0]), abs=0.01
    )


def test_few_missing_channels_are_interpolated_and_many_are_named(score, tmp_path):
    (few,) = score(
        "eeg-motor", write_edf(tmp_path / "a.edf", DATA[1:], CUES, CHANNELS[1:]), exclude="cz"
    )
    assert few.output.notes == ["interpolated, being missing or bad: FC5, CZ"]
    assert [trial.label for trial in few.output.trials] == SIDES
    (many,) = score("eeg-motor", write_edf(tmp_path / "b.edf", DATA[9:], CUES, CHANNELS[9:]))
    assert str(many.error).startswith(
        "b.edf: it lacks 9 of the model's 21 channels, FC5, FC3, FC1, FCZ,"
    )
    found = channels.match(("P7-T7", "FP1", "F7"), ("T7-P7", "FP1-F7"), frozenset())
    assert found.mix.tolist() == [[-1, 0, 0], [0, 1, -1]]
    spelt = ["EEG T3-LE", "Fc5.", "T8-P8-1", "EEG Fp1-Ref", "t3-t5"]
    assert list(map(channels.canonical_name, spelt)) == ["T7", "FC5", "T8-P8", "FP1", "T7-P7"]


def test_faulty_trials_are_marked_and_not_scored(score, tmp_path):
    data = DATA.copy()
    data[10, 8 * RATE : 9 * RATE] = 3
    data[0, 13 * RATE] = np.nan
    data[2, 17 * RATE : 21 * RATE] = data[2, 17 * RATE : 21 * RATE].clip(-8, 8)
    table = frame(data).drop(range(23 * RATE, 24 * RATE)).iloc[: -4 * RATE]
    table.to_csv(tmp_path / "a.csv", index=False)
    trials = score("eeg-motor", tmp_path / "a.csv")[0].output.trials
    rejections = {n: trial.problem for n, trial in enumerate(trials) if trial.problem}
    assert rejections == {
        1: "flat: CZ",
        2: "NaN: FC5",
        3: "clipped: FC1",
        4: "gap",
        15: "outside the recording",
    }
    assert [x.label for x in trials] == [
        None if n in rejections else x for n, x in enumerate(SIDES)
    ]
    assert [trial.onset for trial in trials] == ONSETS
    frame(DATA / 1000).to_csv(tmp_path / "mv.csv", index=False)
    assert "say which unit it is in" in str(score("eeg-motor", tmp_path / "mv.csv")[0].error)
    assert [
        x.label for x in score("eeg-motor", tmp_path / "mv.csv", unit="mv")[0].output.trials
    ] == SIDES


def test_windows_are_filtered_referenced_and_levelled_as_the_bundle_says():
    time = np.arange(6 * RATE) / RATE
    slow, fast = (20 * np.sin(2 * np.pi * hertz * time) for hertz in (1, 20))
    found = from_array("a", ["C3", "C4"], RATE, np.stack([slow + fast + 50 * (time >= 2), fast]))

    def cut(**preprocessing):
        preprocessing = Preprocessing(
            channels=["C3", "C4"], rate=RATE, start=0.5, end=2.5, **preprocessing
        )
        return Epocher(found, preprocessing).cut(np.array([2.0])).data[0]

    assert cut()[0].mean() == pytest.approx(0, abs=1e-3)
    before = slow[240:320].mean()
    assert cut(baseline=True)[0].mean() == pytest.approx(50 - before, abs=0.1)
    assert cut(reference="average")[0] == pytest.approx(slow[400:720] / 2, abs=1e-3)
    assert cut(low=8)[0, 40:-40] == pytest.approx(fast[440:680], abs=0.5)
    assert cut(high=8)[0, 40:-40] == pytest.approx(slow[440:680], abs=0.5)


def test_a_discontinuous_edf_keeps_its_clock(tmp_path):
    signal = edfio.EdfSignal(DATA[0, : 6 * RATE], RATE, label="Cz")
    content = edfio.Edf([signal], annotations=[edfio.EdfAnnotation(5, None, "go")]).to_bytes()
    for old, new in ((b"EDF+C", b"EDF+D"), (b"+5\x14", b"+9\x14"), (b"+4\x14", b"+8\x14")):
        content = content.replace(old, new)
    (tmp_path / "a.edf").write_bytes(content)
    found = recording_files([Source.of(tmp_path / "a.edf")])[0].open(None, ExitStack())
    assert found.segments.tolist() == [[0, 0], [8, 4 * RATE]]
    assert [event.onset for event in found.events] == [9]


def test_without_events_a_window_slides_and_strange_ones_are_listed(score, tmp_path):
    (slid,) = score("eeg-motor", write_edf(tmp_path / "a.edf", DATA[:, : 10 * RATE]))
    assert [trial.onset for trial in slid.output.trials] == list(range(8))
    noted = write_edf(tmp_path / "b.edf", DATA, [(3, "blink"), (9, "blink"), (20, "door")])
    assert "none of its events is a trial; they are: blink (2), door (1)" in str(
        score("eeg-motor", noted)[0].error
    )
    (tmp_path / "my_events.csv").write_text(
        "Cues\n\n" + EVENTS.replace("\t", ";").replace(".", ",")
    )
    assert [
        x.label for x in score("eeg-motor", noted, tmp_path / "my_events.csv")[0].output.trials
    ] == SIDES


def test_marks_change_meaning_with_the_run_or_by_rule():
    def named(name, rules=None):
        found = from_array(name, ["CZ"], RATE, DATA[:1])
        found.events = [Event(0, "T0"), Event(1, "T1"), Event(2, "T2")]
        return [(x.label, x.imagined) for x in select_trials(found, rules)]

    assert named("S001R03.edf") == [("left", False), ("right", False)]
    assert named("s001r14.edf") == [("fists", True), ("feet", True)]
    assert named("mine.edf") == [("T1", None), ("T2", None)]
    assert named("b.edf", "a*=T1:x; c*,b*=t0:rest,T2:y") == [("rest", None), ("y", None)]
    with pytest.raises(BadInput, match="no rule of the option labels is for this file"):
        named("d.edf", "a*=T1:x")


def test_the_layout_of_the_kaya_files(tmp_path):
    markers = np.repeat([0, 99, 0, 1, 0, 5, 91, 3], 200)
    names = np.array([["C3"], ["T3"], ["X5"]], object)
    stored = {
        "data": DATA[:3, :1600].T,
        "marker": markers[:, None],
        "chnames": names,
        "sampFreq": 200,
    }
    savemat(tmp_path / "5F-SubjectB-160309.mat", {"o": stored})
    (file,) = recording_files([Source.of(tmp_path / "5F-SubjectB-160309.mat")])
    found = file.open(None, ExitStack())
    assert (file.person, found.channels) == ("SubjectB", ["C3", "T7"])
    assert [(x.onset, x.label) for x in found.events] == [
        (3, "thumb"),
        (5, "little"),
        (7, "middle"),
    ]


def test_an_uploaded_header_finds_its_data_and_no_other_file(tmp_path):
    header = (
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile={}\n"
        "MarkerFile=a.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels=1\n"
        "SamplingInterval=5000\n[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n"
        "[Channel Infos]\nCh1=Cz,,1,uV\n"
    )
    marks = "Brain Vision Data Exchange Marker File, Version 1.0\n"
    marks += "[Marker Infos]\nMk1=Stimulus,S  1,201,1,0\n"
    (tmp_path / "1").write_text(marks)
    DATA[0].astype("<f4").tofile(tmp_path / "2")
    names = ["a.vhdr", "a.vmrk", "a.eeg"]
    sources = [Source.uploaded(name, tmp_path / str(n)) for n, name in enumerate(names)]
    with ExitStack() as stack:
        (tmp_path / "0").write_text(header.format("a.eeg"))
        found = recording_files(sources)[0].open(None, stack)
        assert found.read([0], 0, 9)[0] == pytest.approx(DATA[0, :9] * 1e-6)
        assert [(x.onset, x.label) for x in select_trials(found, "S1:left")] == [(1, "left")]
        (tmp_path / "0").write_text(header.format(tmp_path / "2"))
        with pytest.raises(BadInput, match="points into another folder"):
            recording_files(sources)[0].open(None, stack)


@pytest.mark.parametrize("suffix", ["edf", "fif", "set", "npz", "mat", "csv", "wav"])
def test_a_damaged_file_is_refused_by_name(score, tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_bytes(b"0 1 2 3 " * 100)
    error = score("eeg-motor", tmp_path / f"a.{suffix}")[0].error
    assert error.code == "bad_input"
    assert str(error).startswith(f"a.{suffix}: it")


@given(
    st.lists(st.tuples(st.integers(1, 80_000), st.integers(0, 3000)), min_size=1, max_size=5),
    st.booleans(),
)
def test_clock_times_are_followed_over_midnight(tmp_path_factory, files, siena):
    def clock(seconds):
        return f"{seconds // 3600 % 24:02}.{seconds // 60 % 60:02}.{seconds % 60:02}"

    path = tmp_path_factory.getbasetemp() / "summary.txt"
    text = ""
    starts = np.cumsum([x for x, _ in files])
    for n, (start, (_, at)) in enumerate(zip(starts, files, strict=True)):
        times = [clock(start + x) if siena else f"{x} seconds" for x in (at, at + 30)]
        text += f"File name: P{n}.edf\n"
        text += f"{'Registration' if siena else 'File'} start time: {clock(start)}\n"
        text += f"Seizure 1 Start Time: {times[0]}\nSeizure end time:{times[1]}\n"
    path.write_text(text)
    found = list(seizures.read_list(Source.of(path)).values())
    assert [x.seizures for x in found] == [[(at, at + 30)] for _, at in files]
    assert [x.start for x in found] == ([None] * len(files) if siena else list(starts))


def test_the_public_annotations_and_recordings(score, shared):
    folder = shared / "eeg" / "seizure" / "annotations"
    listed = {
        k: x
        for path in folder.glob("*.txt")
        for k, x in seizures.read_list(Source.of(path)).items()
    }
    assert listed["chb01_03"].seizures == seizures.read_wfdb(
        Source.of(folder / "chb01_03.edf.seizures")
    )
    assert (
        listed["chb01_26"].start - listed["chb01_01"].start + listed["chb01_26"].seizures[0][0]
        == 91350
    )
    assert listed["pn16-2"].seizures == [(8574, 8681)]
    runs = shared / "eeg" / "motor"
    (edf,) = score("eeg-motor", runs / "eegmmidb" / "S001R03.edf")
    assert lefts(edf) == pytest.approx(
        lefts(score("eeg-motor", runs / "eegmmidb_epochs" / "S001.npz", runs=3)[0]), abs=1e-3
    )


def test_the_private_names_of_mne_still_find_the_next_part_of_a_split_fif(tmp_path):
    """If this fails, mend `headers._check_fif` before raising MNE's bound in pyproject.toml."""
    from mne._fiff.open import _get_next_fname, fiff_open

    raw = mne.io.RawArray(np.zeros((8, 40_000)), mne.create_info(8, 100, "eeg"), verbose="error")
    first, second = raw.save(tmp_path / "long_raw.fif", split_size="2MB", verbose="error")
    for path, following in ((first, second), (second, None)):
        file, tree, _ = fiff_open(path, verbose="error")
        with file:
            assert _get_next_fname(file, path, tree) == following
