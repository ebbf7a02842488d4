"""The recipes of eeg-seizure."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field
from safetensors.numpy import save
from sklearn.linear_model import LogisticRegression

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.store import Bundle, Report
from hexad.recipe import Recipe, Trained, TrainingJob
from hexad.runtime import WEIGHTS
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.methods.decoder import Decoder
from hexad_eeg.seizure.schemas import SeizureOptions
from hexad_eeg.signal import screening
from hexad_training.common.provenance import base_caveat
from hexad_training.eeg import alarms, copies, overlap
from hexad_training.eeg.alarms import FoldPredictions
from hexad_training.eeg.data import all_sources, open_all
from hexad_training.eeg.options import EegTraining, choose_preprocessing, stored_config
from hexad_training.eeg.timelines import UNLABELLED, UNNAMED, Patients, Timeline, read_patients

Part = tuple[np.ndarray, np.ndarray]  # one patient's rows of the table, and their labels
MAX_INTERICTAL = 50_000  # windows of a patient that the feature model learns from
LEAD = 5  # minutes
# Not the test for a heartbeat: an epileptic brain has spikes of its own.
SCREENS = ("hum", "one source", "white", "unrelated")
PROTOCOLS = {
    "within_patient": "by cluster of seizures and block of time",
    "across_patients": "with nothing of the patient tested",
    "fine_tuned": "other patients, then the patient's first cluster; tested on the rest",
}


class SeizureTraining(EegTraining, SeizureOptions):
    """The options of the seizure recipes."""

    horizon: float = Field(
        15, ge=2, le=240, description="minutes before a seizure that lead up to it"
    )
    lead: float | None = Field(
        None,
        ge=0,
        description="minutes by which an alarm must precede a seizure; 5, or a third of horizon",
    )
    folds: int = Field(10, ge=2, description="the most in a protocol")
    steps: int = Field(400, ge=1, description="of each fit of cnn-lstm")


class TrainingContext(NamedTuple):
    """What all the fits of one training share."""

    job: TrainingJob
    options: SeizureTraining
    config: EegConfig
    table: np.ndarray  # a row for each window


def _part(timeline: Timeline, mask: np.ndarray | bool = True) -> Part:
    kept = mask & (timeline.y != UNLABELLED)
    return timeline.rows[kept], timeline.y[kept]


def _has_both(parts: Sequence[Part]) -> bool:
    return len({int(label) for _, y in parts for label in np.unique(y)}) == 2


def _tested(
    model: Decoder, table: np.ndarray, timeline: Timeline, mask: np.ndarray
) -> FoldPredictions:
    batches = np.array_split(timeline.rows[mask], -(-mask.sum() // 1024))
    return FoldPredictions(
        timeline, mask, np.concatenate([np.diff(model.logits(table[x]))[:, 0] for x in batches])
    )


def _report(
    name: str,
    split: str,
    found: dict[str, tuple[float, float]],
    config: EegConfig,
    notes: list[str],
) -> Report:
    used = (
        f"it uses {config.preparation.describe()}; an alarm counts if it comes {config.lead:g} to "
        f"{config.horizon:g} minutes before a seizure"
    )
    return Report(
        notes=[used, *notes],
        model=name,
        split=split,
        metrics={key: pair[0] for key, pair in found.items()},
        baseline={key: pair[1] for key, pair in found.items()},
        baseline_method="alarms at random, on for as long; for accuracy, never a warning",
        headline="auc",
    )


def _overlaps(bundle: Bundle, data: Sequence[Source], patients: Patients, what: str) -> list[str]:
    seen, people = patients.seen_in(copies.stored(bundle)), [x.person for x in patients.timelines]
    return overlap.describe(bundle, data, seen, people, what)


class SeizureRecipe(Recipe[SeizureTraining]):
    """What the seizure recipes share: timelines, every evaluation protocol, and the last fit."""

    task, options, evaluate_options = "eeg-seizure", SeizureTraining, SeizureOptions
    method: ClassVar[Any]
    defaults: ClassVar[dict[str, Any]]

    @abstractmethod
    def fit(
        self, context: TrainingContext, parts: Sequence[Part], prior: Decoder | None
    ) -> Decoder:
        """Fit on each patient's (rows, labels) in `parts`, starting from any `prior`."""

    def base(self, bundle: Bundle, config: EegConfig) -> Decoder:
        """Load a base model in the form that `fit` takes as its prior."""
        return Decoder.load(bundle, "cpu")

    def files(self, fitted: Decoder, table: np.ndarray) -> dict[str, bytes]:
        """Return the bundle's files for a fitted model; `table` has example inputs."""
        return {WEIGHTS: save(dict(fitted.weights))}

    def sources(self, data: Sequence[Source], options: SeizureTraining) -> list[Source]:
        """Return every file that training reads."""
        return all_sources(data)

    def train(self, job: TrainingJob, options: SeizureTraining) -> Trained:
        """Run every protocol that the data allows, then fit the stored model on all windows."""
        with open_all(job.data, options) as files, ExitStack() as stack:
            if not (config := stored_config(job, self.method)):
                preprocessing = choose_preprocessing(
                    [x.recording for x in files], options, list, **self.defaults
                )
                if preprocessing.table and self.method != "spectra":
                    raise BadInput(
                        "these are rows of features, not a signal; use the recipe eeg-seizure"
                    )
                step = (
                    np.median(np.diff([x.source_onset or 0 for x in files[0].recording.events]))
                    if preprocessing.table
                    else 5
                )
                names = ["interictal", "preictal"]
                config = EegConfig(
                    method=self.method,
                    preparation=preprocessing,
                    labels=names,
                    horizon=options.horizon,
                    step=step,
                    lead=min(LEAD, options.horizon / 3),
                    gain_free=True,
                )
            config.lead = config.lead if options.lead is None else options.lead
            if config.lead > config.horizon - 1:
                raise BadInput("the option lead must be a minute or more below horizon")
            patients = read_patients(job.data, files, config, options.labels, stack)
            timelines, indices = patients.timelines, np.concatenate(patients.indices)
            passed = screening.passed_tests(indices, None)
            config.screens = [name for name in SCREENS if name in passed]
            config.people += [x.person for x in timelines if x.person != UNNAMED]
            if options.shuffle:  # as many seizures, at times that mean nothing
                random = np.random.default_rng(options.seed)
                onsets = (np.sort(random.choice(x.times, len(x.seizures))) for x in timelines)
                timelines = [
                    replace(x, seizures=np.stack([at, at], 1))
                    for x, at in zip(timelines, onsets, strict=True)
                ]
            trained = self._train(TrainingContext(job, options, config, patients.table), timelines)
        trained.files.update(copies.as_file(np.concatenate(patients.probes()), job.base))
        trained.report.notes += patients.notes
        if job.base:
            trained.report.notes += _overlaps(job.base, job.data, patients, "base model")
        return trained

    def _train(self, context: TrainingContext, timelines: Sequence[Timeline]) -> Trained:
        job, options, config, table = context
        base = self.base(job.base, config) if job.base else None
        found = defaultdict[str, list[FoldPredictions]](list)

        def fit(parts: Sequence[Part], prior: Decoder | None = base) -> Decoder:
            if not _has_both(parts):
                raise BadInput(
                    "a fit needs windows just before a seizure, and others an hour from any"
                )
            return self.fit(context, parts, prior)

        if options.person and options.person.lower() not in [x.person for x in timelines] * (
            len(timelines) > 1
        ):
            people = ", ".join(timeline.person for timeline in timelines)
            raise BadInput(
                f"the option person must name one of several patients; they are: {people}"
            )
        for group in np.array_split(np.arange(len(timelines)), min(len(timelines), options.folds)):
            others = [
                _part(timeline) for number, timeline in enumerate(timelines) if number not in group
            ]
            cross_patient = fit(others) if _has_both(others) else None
            for timeline in (timelines[number] for number in group if len(timelines[number].rows)):
                folds = timeline.folds(options.folds)
                for mask in folds:
                    if _has_both(rest := [_part(timeline, timeline.apart_from(mask))]):
                        found["within_patient"].append(_tested(fit(rest), table, timeline, mask))
                if cross_patient:
                    found["across_patients"].append(
                        _tested(cross_patient, table, timeline, np.ones(len(timeline.y), bool))
                    )
                    if folds[1:] and _has_both(
                        first := [_part(timeline, timeline.apart_from(~folds[0]))]
                    ):
                        found["fine_tuned"].append(
                            _tested(fit(first, cross_patient), table, timeline, ~folds[0])
                        )
        if not found:
            counts = "; ".join(
                f"{x.person} has {len(x.seizures)} seizures, {(x.y == 1).sum():,} windows before "
                f"them and {(x.y == 0).sum():,} an hour from any"
                for x in timelines
            )
            needs = "two seizures over 75 minutes apart, or two patients, and calm hours"
            raise BadInput(
                f"training needs {needs}: {counts}. Give the summary or list of seizures too"
            )
        headline = next(name for name in PROTOCOLS if name in found)
        scores = alarms.scores(found[headline], config, options)
        for name in sorted(found.keys() - {headline}):
            more = list(alarms.scores(found[name], config, options).items())
            scores |= {f"{key}: {name}": pair for key, pair in more[:5]}
        ways = "; ".join(f"{name} ({PROTOCOLS[name]})" for name in found)
        split = f"the scores are {headline}. Protocols: {ways}{base_caveat(job)}"
        split += "; the seizures were moved to random times" * options.shuffle
        own = [
            _part(timeline)
            for timeline in timelines
            if timeline.person == (options.person or "").lower()
        ]
        fitted = fit(
            [
                _part(timeline)
                for timeline in timelines
                if timeline.person != (options.person or "").lower()
            ]
        )
        fitted = fit(own, fitted) if own else fitted
        return Trained(
            self.files(fitted, table),
            config.model_dump(),
            _report(job.name, split, scores, config, []),
        )

    def evaluate(self, bundle: Bundle, data: Sequence[Source], options: Any, device: str) -> Report:
        """Score a stored forecaster on annotated recordings, without fitting anything."""
        model = Decoder.load(bundle, device)
        with open_all(data, options) as files, ExitStack() as stack:
            patients = read_patients(data, files, model.config, options.labels, stack)
            tested = [
                _tested(model, patients.table, x, np.ones(len(x.y), bool))
                for x in patients.timelines
                if len(x.y)
            ]
        seen = _overlaps(bundle, all_sources(data), patients, "model")
        scores, split = alarms.scores(tested, model.config, options), overlap.split_words(seen)
        return _report(bundle.manifest.name, split, scores, model.config, seen + patients.notes)


class FeatureRecipe(SeizureRecipe):
    """Logistic regression on each channel's spectrum, or on rows of features."""

    method, defaults = "spectra", {"rate": 256, "start": 0, "end": 5}

    def fit(
        self, context: TrainingContext, parts: Sequence[Part], prior: Decoder | None
    ) -> Decoder:
        """Fit a class-balanced logistic regression, and average its weights with the prior's."""
        kept = [
            (y == 1) | (np.arange(len(y)) % (len(y) // MAX_INTERICTAL + 1) == 0) for _, y in parts
        ]
        rows, y = (
            np.concatenate([x[side][k] for x, k in zip(parts, kept, strict=True)])
            for side in (0, 1)
        )
        x = context.table[rows].astype(float)
        centre, deviation = x.mean(0), x.std(0) + 1e-6
        # Thousands of windows come from a handful of seizures, so the penalty ignores their number.
        model = LogisticRegression(C=300 / len(y), class_weight="balanced", max_iter=500)
        model.fit((x - centre) / deviation, y)
        weight = model.coef_[0] / deviation
        weights = {
            "weight": np.outer(weight, [0, 1]),
            "bias": (model.intercept_ - centre @ weight) * [0, 1],
        }
        if prior:
            weights = {key: (value + prior.weights[key]) / 2 for key, value in weights.items()}
        return Decoder(context.config, {key: x.astype(np.float32) for key, x in weights.items()})


class CnnLstmRecipe(SeizureRecipe):
    """A CNN-LSTM on raw frames, rebalanced for training; from a base only its head is tuned."""

    method, defaults = "cnn-lstm", {"rate": 256, "start": 0, "end": 600 / 256, "low": 0.2}

    def base(self, bundle: Bundle, config: EegConfig) -> Decoder:
        """Load the base's network in Torch, to fine-tune."""
        from hexad_training.eeg.deep import NetworkDecoder

        return NetworkDecoder.of(bundle, config)

    def files(self, fitted: Any, table: np.ndarray) -> dict[str, bytes]:
        """Return the bundle's weights and ONNX graph."""
        return fitted.files(np.array(table[:3]))

    def fit(
        self, context: TrainingContext, parts: Sequence[Part], prior: Decoder | None
    ) -> Decoder:
        """Train on rebalanced frames, then shift the output back to even odds."""
        from hexad_training.common.trainer import Trainer
        from hexad_training.eeg import deep
        from hexad_training.eeg.balancing import rebalanced

        job, options, config, table = context
        trainer = Trainer(job.checkpoints, job.device, options.seed)
        network = (module := deep.initial_module(config, prior, options.seed))["network"]
        module.requires_grad_(not prior)
        network.head.requires_grad_(True)
        frames, y = rebalanced(table, parts, options.seed)
        deep.fit(
            trainer,
            module,
            lambda rows, _: network(trainer.tensor(frames[rows])),
            lambda random: random.integers(len(y), size=deep.BATCH),
            y,
            b"".join(rows.tobytes() for rows, _ in parts) + b"+" * (prior is not None),
            options.steps,
            2e-3,
        )
        fitted = deep.NetworkDecoder(config, module)
        # NearMiss keeps odd interictal frames, after which ordinary ones look preictal. So even
        # odds are
        # put back between the classes as they really are, on the training rows.
        rows, y = map(np.concatenate, zip(*parts, strict=True))
        spaced = (x[:: len(x) // 1000 + 1] for x in (rows[y == 0], rows[y == 1]))
        middle = np.mean([np.diff(fitted.logits(table[x])).mean() for x in spaced])
        network.head[-1].bias.data[1] -= float(middle)
        return fitted
