import io

import numpy as np
import pytest
from safetensors.numpy import load
from sklearn.linear_model import RidgeClassifier

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.loaded import Model
from hexad.models.store import Store
from hexad.scoring.train import evaluate, train
from hexad_eeg.inputs import Signal
from hexad_eeg.methods import wavelets
from hexad_eeg.seizure.risk import AlarmDetector
from hexad_training.eeg import cleaning, deep, swarm
from hexad_training.eeg.timelines import Timeline
from support.simulated_eeg import (
    CHANNELS,
    background,
    motor_run,
    write_days,
    write_edf,
    write_epochs,
)

QUICK = {
    "eeg-motor": {},
    "eeg-finger": {},
    "wpd-csp-pso": {"particles": 10, "rounds": 5, "ica": False},
    "cnn3d-gru": {"steps": 25, "end": 1.4, "ica": False},
    "conv-transformer": {"steps": 25, "layers": 1, "start": 0.4, "end": 0.9, "channels": "C3,C4"},
}


def trained(recipe, *files, **options):
    return train(recipe, list(map(Source.of, files)), "mine", options)


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    return [
        write_epochs(folder / f"p{n}.npz", n, runs=2, trials=40, effect=0.1, potential=30)
        for n in (1, 2, 3)
    ]


@pytest.mark.parametrize(
    "recipe",
    [
        pytest.param(x, marks=[pytest.mark.slow] * (x in ("cnn3d-gru", "conv-transformer")))
        for x in QUICK
    ],
)
def test_each_recipe_learns_what_is_there_and_nothing_from_shuffled_labels(
    recipe, people, tmp_path
):
    with np.load(people[0]) as stored:  # without `imagined`, which would double the fits
        np.savez(tmp_path / "a.npz", **{key: stored[key] for key in stored if key != "imagined"})
    shuffled = trained(recipe, tmp_path / "a.npz", shuffle=True, **QUICK[recipe]).manifest.report
    assert shuffled.metrics["accuracy"] < 0.65
    bundle = trained(recipe, tmp_path / "a.npz", **QUICK[recipe])
    assert bundle.manifest.report.metrics["accuracy"] > 0.7
    assert bundle.read("report.png").startswith(b"\x89PNG")
    assert evaluate("mine", [Source.of(people[1])], {}).metrics["accuracy"] > 0.7


def test_every_protocol_that_the_data_allows_is_run(people):
    report = trained("eeg-motor", *people, person=2, channels="C3,Cz,C4").manifest.report
    ways = {"across_people", "within_person", "calibrated_on_other_runs", "executed_to_imagined"}
    assert all(report.metrics[way] > 0.9 for way in ways | {"calibrated_on_25%", "causal_accuracy"})
    assert (
        report.metrics["accuracy_low"]
        < report.metrics["accuracy"]
        <= report.metrics["accuracy_high"]
    )
    assert sum(x for key, x in report.metrics.items() if key.startswith("confusion")) == 240
    assert report.metrics["chance"] == report.baseline["accuracy"] == 0.5
    tuned = trained("eeg-motor", people[0], base="mine").manifest.report
    assert "1 of the files had trained the base model" in tuned.split


def test_runs_of_one_class_are_not_recentred_and_poor_data_is_described(score, tmp_path, capsys):
    data, cues = motor_run(trials=30)
    files = [
        write_edf(tmp_path / f"{x}.edf", data, [c for c in cues if c[1] == x])
        for x in ("left", "right")
    ]
    report = trained("eeg-motor", *files).manifest.report
    assert "the score may only tell runs apart" in report.split
    assert "classes come in long blocks" in report.split
    assert "left.edf: left (15)" in capsys.readouterr().err
    assert {trial.label for trial in score("mine", files[0])[0].output.trials} == {"left"}
    (tmp_path / "again.edf").symlink_to(files[0])
    for given, options, words in [
        (files[:1], {}, r"2 to 20 classes with 5 trials each, and found left \(15\)"),
        (
            files,
            {"labels": "T1:left"},
            r"left.edf: none of its events is a trial; they are: left \(15\)",
        ),
        ([*files, tmp_path / "again.edf"], {}, "given twice"),
    ]:
        with pytest.raises(BadInput, match=words):
            trained("eeg-motor", *given, **options)


def test_the_swarm_judges_as_scikit_learn_does_and_finds_the_features_that_matter():
    random = np.random.default_rng(0)
    y = np.arange(160) % 2
    x = random.normal(size=(160, 20)) + np.outer(y, np.arange(20) < 3)
    x -= x[:100].mean(0)
    judge = swarm.held_out_accuracy([(x[:100], y[:100], x[100:], y[100:])], 2)
    masks = random.random((8, 20)) < 0.5
    fits = (
        RidgeClassifier(0.5 / swarm.SVM_C).fit(x[:100, m], y[:100]).score(x[100:, m], y[100:])
        for m in masks
    )
    assert judge(masks) == pytest.approx(list(fits))
    wanted = np.arange(20) % 3 == 0
    assert list(swarm.search(lambda m: (m == wanted).sum(1), 20, 30, 40, 0)) == list(wanted)


def test_packets_are_in_the_order_of_frequency():
    waves = np.sin(np.outer(3.906 * (np.arange(1, 9) + 0.5), np.arange(1024)) * 2 * np.pi / 250)
    assert list(wavelets.covariances(waves[:, None])[..., 0, 0].argmax(1)) == list(range(8))


def test_ica_removes_blinks_and_the_rasters_helpers_do_as_published():
    random, names = np.random.default_rng(0), ["FP1", *CHANNELS[:9]]
    clean = background(random, 10, 30_000).reshape(10, 100, 300).swapaxes(0, 1)
    blinks = 0.7 ** np.arange(10)[:, None] * 400 * (random.random((100, 1, 300)) < 0.02)
    matrix = cleaning.ica_projection(clean + blinks, np.arange(100), names)
    assert (matrix @ blinks).std() < 0.05 * blinks.std()
    assert (matrix @ clean).std() > 0.9 * clean.std()
    lost = (1 - deep.spatial_dropout(2000, 3, random)).sum(-1)
    assert set(lost.ravel()) == {0, 4}
    assert (lost[:, 0] > 0).mean() == pytest.approx(0.35, abs=0.03)
    clean[::2] *= 5
    assert list(deep.similar_source_trials(clean, np.array([0, 2]), np.arange(4, 100))) == list(
        range(4, 100, 2)
    )


SEIZURES = [2.5, 9, 15.5, 21, 28, 34.5, 40, 46]


@pytest.mark.slow
def test_two_simulated_days_with_and_without_a_change_before_seizures(score, tmp_path):
    blank = trained(
        "eeg-seizure", write_days(tmp_path / "blank", 48, SEIZURES, False)
    ).manifest.report
    assert blank.metrics["auc"] < 0.7
    assert blank.metrics["p_against_random"] > 0.05
    report = trained("eeg-seizure", write_days(tmp_path / "a", 48, SEIZURES, True)).manifest.report
    assert (report.metrics["seizures"], report.metrics["sensitivity"]) == (8, 1)
    assert report.metrics["false_alarms_an_hour"] < 0.05
    assert report.metrics["time_in_warning"] == report.baseline["sensitivity"] < 0.1

    (result,) = score(
        "mine", write_days(tmp_path / "new", 2, [1.5], True, seed=1, each=2) / "chb91_01.edf"
    )
    alarm = result.output.alarms[0]
    assert 4500 < alarm.time < 5400 <= alarm.until
    task = Model(Store().open("mine")).task
    task.writers["png"].write([result], picture := io.BytesIO())
    assert picture.getvalue().startswith(b"\x89PNG")

    data = background(np.random.default_rng(0), 2, 64 * 300) + 5 * np.sin(
        np.arange(64 * 300) * 2 * np.pi * 17 / 64
    )
    data[:, 640:700] = 0
    about = {"ch_names": ["F7-T7", "C3-P3"], "sfreq": 64}
    (whole,) = task.predict([Signal(data=data.tolist(), **about)], task.options(), int)
    answer = task.open(Signal(**about), task.options())
    parts = [answer(Signal(data=chunk.tolist())) for chunk in np.array_split(data, 77, 1)]
    assert [x for part in parts for x in part.windows] == whole.windows
    assert [x for part in parts for x in part.alarms] == whole.alarms != []
    assert (whole.windows[2].risk, whole.windows[2].problem) == (None, "flat: F7-T7, C3-P3")


@pytest.mark.slow
def test_the_cnn_lstm_transfers_and_tunes_only_its_head(tmp_path):
    days = [write_days(tmp_path / str(n), 6, [1.5, 4.5], 3, seed=n) for n in (1, 2)]
    general = trained("cnn-lstm", *days, steps=60)
    scores = general.manifest.report.metrics
    assert min(scores["auc"], scores["auc: across_patients"], scores["auc: fine_tuned"]) > 0.9
    tuned = trained("cnn-lstm", days[0], steps=3, base="mine")
    before, after = (load(x.read("weights.safetensors")) for x in (general, tuned))
    assert {key.split(".")[1] for key in before if (before[key] != after[key]).any()} == {"head"}
    assert evaluate("mine", [Source.of(days[1])], {}).metrics["auc"] > 0.9
    with pytest.raises(BadInput, match="chb91 has 0 seizures"):
        trained("eeg-seizure", days[0] / "chb91_01.edf")


def test_folds_keep_clusters_whole_and_away_from_training():
    times, onsets = np.arange(5.0, 100_000, 5), np.array([10_000, 12_000, 50_000, 80_000.0])
    line = Timeline("a", np.arange(len(times)), times, np.stack([onsets, onsets + 30], 1), 900)
    folds = line.folds(10)
    assert (np.sum(folds, 0) == 1).all()
    assert [set((times + line.until)[x & (line.y == 1)]) for x in folds] == [
        {1e4, 12e3},
        {5e4},
        {8e4},
    ]
    for fold in folds:
        assert abs(times[line.apart_from(fold)][::7, None] - times[fold][::7]).min() >= 300
    _, alarms = AlarmDetector(0.7, 600, 5).update(times[:400], np.full(400, 3.0))
    assert list(times[alarms]) == [60, 660, 1260, 1860]


def test_the_public_seizure_features(shared):
    report = trained("eeg-seizure", shared / "eeg" / "seizure" / "chb01_ar2.npz").manifest.report
    assert report.metrics["auc"] > 0.9
