"""Recordings as labs keep them: their amplifiers' files, their folders and their names."""

import io
from contextlib import ExitStack

import mne
import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat, savemat

from benchmarks.robustness.samples import brainvision
from hexad.errors import BadInput
from hexad.files import Source
from hexad.io.writers import writers
from hexad_eeg.formats.files import recording_files
from hexad_eeg.motor.task import EegMotor
from hexad_eeg.signal import channels
from hexad_eeg.signal.events import select_trials
from hexad_eeg.signal.recording import find_events
from support import eeg_files
from support.simulated_eeg import CHANNELS, RATE, motor_run, write_edf

DATA, CUES = motor_run(trials=10)
ONSETS, SIDES = map(list, zip(*CUES, strict=True))


def trials(result):
    assert result.output, result.error
    return result.output.trials


def labels(result):
    return [trial.label for trial in trials(result)]


def lefts(result):
    return [trial.scores and trial.scores["left"] for trial in trials(result)]


def opened(*paths):
    return recording_files(list(map(Source.of, paths)))[0].open(None, ExitStack())


def table(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join("\t".join(map(str, row)) for row in [header.split(), *rows]))
    return path


def test_one_signal_has_the_same_scores_in_every_file(score, tmp_path):
    files = eeg_files.every_format(tmp_path, DATA, CUES)
    plain, *others = score("eeg-motor", write_edf(tmp_path / "plain.edf", DATA, CUES), *files)
    openbci = eeg_files.write_openbci(tmp_path / "openbci.txt", DATA, CUES)
    pairs = ",".join(f"EXG Channel {n}:{name}" for n, name in enumerate(CHANNELS))
    for rename in (",".join(CHANNELS), pairs):
        others += score("eeg-motor", openbci, rename=rename)
    assert labels(plain) == SIDES
    for result in others:
        assert lefts(result) == pytest.approx(lefts(plain), abs=0.01), result.id
        assert [x.event for x in trials(result)] in (
            SIDES,
            [str(eeg_files.CODES[x]) for x in SIDES],
        )
    notes = {result.id: result.output.notes for result in others}
    assert notes["latin"] == ["not taken as trials: Augen zü"]
    assert notes["biosemi"] == ["not taken as trials: go"]
    assert "it has no T7" in str(score("eeg-motor", openbci, rename="T3:C3")[0].error)
    assert len(recording_files([Source.of(tmp_path)])) == len(files) + 2


def test_uploads_of_the_new_formats_are_read_alike_and_name_no_other_file(tmp_path):
    def uploaded(path):
        return recording_files([Source.uploaded(path.name, path)])[0].open(None, ExitStack())

    for write, name in [
        (eeg_files.write_xdf, "a.xdf"),
        (eeg_files.write_eeglab_epochs, "a.set"),
    ]:
        path = write(tmp_path / name, DATA, CUES)
        assert uploaded(path).events == opened(path).events
    stored = loadmat(path, simplify_cells=True)["EEG"]
    savemat(path, {"EEG": stored | {"data": str(tmp_path / "other.fdt")}})
    with pytest.raises(BadInput, match="points into another folder"):
        uploaded(path)


def test_faults_are_found_beside_a_faster_channel(score, tmp_path):
    data = DATA.copy()
    data[10, 8 * RATE : 9 * RATE] = 3
    data[2, 17 * RATE : 21 * RATE] = data[2, 17 * RATE : 21 * RATE].clip(-8, 8)
    ecg = "ECG", 1024, np.sin(np.arange(52 * 1024) / 9)
    (result,) = score("eeg-motor", eeg_files.write_mixed(tmp_path / "a.edf", data, CUES, [ecg]))
    assert [x.problem for x in trials(result) if x.problem] == ["flat: CZ", "clipped: FC1"]


def test_xdf_keeps_its_gaps_and_asks_which_of_two_amplifiers(score, tmp_path):
    lost = slice(8 * RATE, 9 * RATE)
    path = eeg_files.write_xdf(tmp_path / "a.xdf", DATA, CUES, lost=lost, more=["spare"])
    assert "amp, spare; name the EEG with" in str(score("eeg-motor", path)[0].error)
    (result,) = score("eeg-motor", path, stream="amp", marker="cues")
    assert labels(result) == [SIDES[0], None, *SIDES[2:]]
    assert trials(result)[1].problem == "gap"
    path.write_bytes(path.read_bytes()[:-9000])
    assert "is damaged" in score("eeg-motor", path, stream="amp")[0].output.notes[0]


def test_bnci_runs_have_their_cues_and_artefacts(tmp_path):
    run = np.zeros((25, 3000)), [(1, "left"), (6, "right")]
    found = opened(eeg_files.write_bnci(tmp_path / "A01T.mat", [run] * 2, 250, artifacts=[0, 1]))
    assert found.channels[7] == "C3"
    assert [(x.label, x.run, x.rejected) for x in found.events[1:3]] == [
        ("right", "1", True),
        ("left", "2", False),
    ]
    assert found.locate(np.array([x.onset for x in found.events]), 1)[0].tolist() == [
        *(750, 2000, 3750, 5000)
    ]
    assert [x.label for x in select_trials(found, "2:b,left:a")] == ["a", "b"] * 2


@pytest.mark.parametrize(
    ("idle", "codes", "expected"),
    [
        (0xFF00, [0xFF01, 0xFF03], "1 3"),
        (255, [1, 3], "1 3"),
        (0xFFFF, [0xFF01, 0xFF02], "1 2"),
        (0, [769, 771], "769 771"),
    ],
)
def test_idle_trigger_bits_are_no_part_of_a_code(idle, codes, expected):
    values = np.repeat([idle, codes[0], idle, codes[1], idle], [90, 5, 90, 5, 90]).astype(float)
    assert [x.marker for x in find_events(Source("a", None), values, 1)] == expected.split()


def test_rejected_trials_are_not_scored(score, tmp_path):
    gdf = [(at, {"left": "769", "right": "770"}[side]) for at, side in CUES]
    gdf += [(at - 2, "768") for at in ONSETS] + [(ONSETS[3] - 2, "1023")]
    (coded,) = score("eeg-motor", write_edf(tmp_path / "gdf.edf", DATA, gdf))
    rows = [(at, 0, side) for at, side in CUES] + [(ONSETS[3] + 1, 0.5, "BAD_blink")]
    table(tmp_path / "a_events.tsv", "onset duration trial_type", rows)
    for result in (coded, *score("eeg-motor", write_edf(tmp_path / "a.edf", DATA))):
        assert labels(result) == [*SIDES[:3], None, *SIDES[4:]]
        assert [x.event for x in trials(result)] == SIDES
        assert trials(result)[3].problem == "marked as bad"
    table(tmp_path / "a_events.tsv", "onset label", [(1000 * at, side) for at, side in CUES])
    assert "a cue is at 2,000.0 s" in str(score("eeg-motor", tmp_path / "a.edf")[0].error)


def test_references_and_montages(score, tmp_path):
    zeros = DATA - DATA[3]
    (flat,) = score("eeg-motor", write_edf(tmp_path / "a.edf", zeros, CUES), exclude="C33")
    assert flat.output.notes[:2] == [
        "the option exclude names C33, which it does not have",
        "interpolated, being missing or bad: FCZ",
    ]
    names = [f"{name}-FCz" for name in CHANNELS if name != "FCz"]
    named = write_edf(tmp_path / "b.edf", np.delete(zeros, 3, 0), CUES, names)
    assert lefts(score("eeg-motor", named)[0]) == pytest.approx(lefts(flat), abs=1e-3)
    assert labels(flat) == SIDES
    three = write_edf(tmp_path / "c.edf", (DATA - DATA[10])[8:13:2], CUES, CHANNELS[8:13:2])
    assert labels(score("eeg-motor", three)[0]) == SIDES
    assert channels.derivations(["F7-T7", "P7-T7", "O1"], ["F7-P7", "F7-O1"]) == {
        "F7-P7": {"F7-T7": 1, "P7-T7": -1}
    }
    banana = ["FP1-F7", "F7-T7", "FP1-F3", "F3-C3"]
    assert channels.without_reference(banana) == (banana, None)


def test_a_bids_tree_with_inherited_events_and_a_value_column(score, tmp_path, capsys):
    rows = [(at, 4, "stimulus", side, "ab"[n % 2]) for n, (at, side) in enumerate(CUES)]
    table(tmp_path / "set/task-mi_events.tsv", "onset duration trial_type value block", rows)
    table(tmp_path / "set/participants.tsv", "participant_id age", [("sub-01", 30)])
    table(tmp_path / "set/ratings.csv", "trial effort", [(1, 2)])
    for folder in ("sub-01/ses-2/eeg", ".git/annex/objects"):
        (tmp_path / "set" / folder).mkdir(parents=True)
        path = write_edf(tmp_path / "set" / folder / "sub-01_ses-2_task-mi_run-03_eeg.edf", DATA)
    (result,) = score("eeg-motor", tmp_path / "set")
    assert [(x.event, x.person, x.session, x.run) for x in trials(result)] == [
        (side, "sub-01", "ses-2", "3") for side in SIDES
    ]
    assert "left out, as they hold no samples: ratings.csv" in capsys.readouterr().err
    assert not opened(path).events  # it is outside the tree
    (blocks,) = score("eeg-motor", tmp_path / "set", marker="Block")
    assert [x.event for x in trials(blocks)] == list("ab" * 5)
    for suffix, read in (("csv", pd.read_csv), ("parquet", pd.read_parquet)):
        writers(EegMotor, "m", "1")[suffix].write([result], out := io.BytesIO())
        assert read(io.BytesIO(out.getvalue())).score_left.tolist() == lefts(result)


def test_a_stray_annotation_hides_no_triggers_and_a_lost_vmrk_is_named(score, tmp_path):
    info = mne.create_info([*CHANNELS, "STI 014"], RATE, ["eeg"] * 21 + ["stim"])
    samples = np.vstack([DATA * 1e-6, eeg_files.pulses(DATA.shape[1], CUES)])
    raw = mne.io.RawArray(samples, info, verbose="error")
    raw.set_annotations(mne.Annotations([ONSETS[0], 9], 0, ["started", "door"]))
    raw.save(tmp_path / "a_raw.fif", verbose="error")
    assert [x.onset for x in select_trials(opened(tmp_path / "a_raw.fif"), None)] == ONSETS
    for name, content in brainvision(DATA, CHANNELS, RATE).items():
        (tmp_path / name).write_bytes(content)
    assert not opened(tmp_path / "run.vhdr").notes
    (tmp_path / "run.vmrk").unlink()
    assert ".vmrk file is missing" in score("eeg-motor", tmp_path / "run.vhdr")[0].output.notes[0]


def test_people_come_from_names_folders_or_a_table(tmp_path):
    def who(*paths):
        found = recording_files(list(map(Source.of, paths)))
        return [(x.identity.person, x.identity.session) for x in found]

    names = ["P04_run1", "subject4/day2/run1", "subject5/day2/run1", "subjects/p300_s1", "B0103T"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.edf").touch()
    paths = [tmp_path / f"{name}.edf" for name in names]
    assert who(*paths) == [
        *(("P04", ""), ("subject4", "day2"), ("subject5", "day2"), ("", ""), ("B01", "03T"))
    ]
    rows = [("P04_run1", "ann", 1), ("subject4\\day2\\run1.edf", "bo", 2)]
    rows.append(("subject5/day2/RUN1.edf", "cy", 2))
    listing = table(tmp_path / "who.tsv", "File Subject Session", rows)
    assert who(*paths[:3], listing) == [("ann", "1"), ("bo", "2"), ("cy", "2")]
    with pytest.raises(BadInput, match=r"B0103T\.edf has no row in who\.tsv"):
        who(tmp_path)
