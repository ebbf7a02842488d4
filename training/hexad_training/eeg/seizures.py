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
from hexad_eeg.seizure.schemas import Watching
from hexad_training.common.provenance import base_caveat, seen_words
from hexad_training.eeg import alarms
from hexad_training.eeg.alarms import Tested
from hexad_training.eeg.data import all_sources, open_all
from hexad_training.eeg.options import EegTraining, base_design, preparation
from hexad_training.eeg.timelines import UNSURE, Timeline, read_timelines

Part = tuple[np.ndarray, np.ndarray]  # one patient's rows of the table, and their labels
MOST_CALM = 50_000  # windows of a patient that the feature model learns from
WORDS = {
    "within_patient": "by cluster of seizures and block of time",
    "across_patients": "with nothing of the patient tested",
    "fine_tuned": "other patients, then the patient's first cluster; tested on the rest",
}


class SeizureTraining(EegTraining, Watching):
    horizon: float = Field(
        15, ge=2, le=240, description="minutes before a seizure that lead up to it"
    )
    folds: int = Field(10, ge=2, description="the most in a protocol")
    steps: int = Field(400, ge=1, description="of each fit of cnn-lstm")


class Study(NamedTuple):
    """What all the fits of one training share."""

    job: TrainingJob
    options: SeizureTraining
    design: EegConfig
    table: np.ndarray  # a row for each window


def _part(line: Timeline, mask: np.ndarray | bool = True) -> Part:
    kept = mask & (line.y != UNSURE)
    return line.rows[kept], line.y[kept]


def _has_both(parts: Sequence[Part]) -> bool:
    return len({int(label) for _, y in parts for label in np.unique(y)}) == 2


def _tested(model: Decoder, table: np.ndarray, line: Timeline, mask: np.ndarray) -> Tested:
    batches = np.array_split(line.rows[mask], -(-mask.sum() // 1024))
    return Tested(
        line, mask, np.concatenate([np.diff(model.logits(table[x]))[:, 0] for x in batches])
    )


def _report(name: str, split: str, found: dict[str, tuple[float, float]]) -> Report:
    return Report(
        model=name,
        split=split,
        metrics={key: pair[0] for key, pair in found.items()},
        baseline={key: pair[1] for key, pair in found.items()},
        baseline_method="alarms at random, on for as long; for accuracy, never a warning",
        headline="auc",
    )


class SeizureRecipe(Recipe[SeizureTraining]):
    task, options, evaluate_options = "eeg-seizure", SeizureTraining, Watching
    method: ClassVar[Any]
    usual: ClassVar[dict[str, Any]]

    @abstractmethod
    def fit(self, study: Study, parts: Sequence[Part], prior: Decoder | None) -> Decoder: ...

    def base(self, bundle: Bundle, design: EegConfig) -> Decoder:
        return Decoder.load(bundle, "cpu")

    def files(self, fitted: Decoder, table: np.ndarray) -> dict[str, bytes]:
        return {WEIGHTS: save(dict(fitted.weights))}

    def sources(self, data: Sequence[Source], options: SeizureTraining) -> list[Source]:
        return all_sources(data)

    def train(self, job: TrainingJob, options: SeizureTraining) -> Trained:
        with open_all(job.data, options) as files, ExitStack() as stack:
            if not (design := base_design(job, self.method)):
                how = preparation([x.recording for x in files], options, list, **self.usual)
                if how.table and self.method != "spectra":
                    raise BadInput(
                        "these are rows of features, not a signal; use the recipe eeg-seizure"
                    )
                step = (
                    np.median(np.diff([x.shown or 0 for x in files[0].recording.events]))
                    if how.table
                    else 5
                )
                names = ["interictal", "preictal"]
                design = EegConfig(
                    method=self.method,
                    preparation=how,
                    labels=names,
                    horizon=options.horizon,
                    step=step,
                )
            lines, table = read_timelines(job.data, files, design, stack)
            if options.shuffle:  # as many seizures, at times that mean nothing
                random = np.random.default_rng(options.seed)
                onsets = (np.sort(random.choice(x.times, len(x.seizures))) for x in lines)
                lines = [
                    replace(x, seizures=np.stack([at, at], 1))
                    for x, at in zip(lines, onsets, strict=True)
                ]
            return self._train(Study(job, options, design, table), lines)

    def _train(self, study: Study, lines: Sequence[Timeline]) -> Trained:
        job, options, design, table = study
        base = self.base(job.base, design) if job.base else None
        found = defaultdict[str, list[Tested]](list)

        def fit(parts: Sequence[Part], prior: Decoder | None = base) -> Decoder:
            if not _has_both(parts):
                raise BadInput(
                    "a fit needs windows just before a seizure, and others an hour from any"
                )
            return self.fit(study, parts, prior)

        if options.person and options.person.lower() not in [x.person for x in lines] * (
            len(lines) > 1
        ):
            people = ", ".join(line.person for line in lines)
            raise BadInput(
                f"the option person must name one of several patients; they are: {people}"
            )
        for group in np.array_split(np.arange(len(lines)), min(len(lines), options.folds)):
            others = [_part(line) for number, line in enumerate(lines) if number not in group]
            general = fit(others) if _has_both(others) else None
            for line in (lines[number] for number in group if len(lines[number].rows)):
                folds = line.folds(options.folds)
                for mask in folds:
                    if _has_both(rest := [_part(line, line.apart_from(mask))]):
                        found["within_patient"].append(_tested(fit(rest), table, line, mask))
                if general:
                    found["across_patients"].append(
                        _tested(general, table, line, np.ones(len(line.y), bool))
                    )
                    if folds[1:] and _has_both(first := [_part(line, line.apart_from(~folds[0]))]):
                        found["fine_tuned"].append(
                            _tested(fit(first, general), table, line, ~folds[0])
                        )
        if not found:
            counts = "; ".join(
                f"{x.person} has {len(x.seizures)} seizures, {(x.y == 1).sum():,} windows before "
                f"them and {(x.y == 0).sum():,} an hour from any"
                for x in lines
            )
            needs = "two seizures over 75 minutes apart, or two patients, and calm hours"
            raise BadInput(
                f"training needs {needs}: {counts}. Give the summary or list of seizures too"
            )
        lead = next(name for name in WORDS if name in found)
        scores = alarms.scores(found[lead], design, options)
        for name in sorted(found.keys() - {lead}):
            more = list(alarms.scores(found[name], design, options).items())
            scores |= {f"{key}: {name}": pair for key, pair in more[:5]}
        ways = "; ".join(f"{name} ({WORDS[name]})" for name in found)
        split = f"the scores are {lead}. Protocols: {ways}{base_caveat(job)}"
        split += "; the seizures were moved to random times" * options.shuffle
        own = [_part(line) for line in lines if line.person == (options.person or "").lower()]
        fitted = fit(
            [_part(line) for line in lines if line.person != (options.person or "").lower()]
        )
        fitted = fit(own, fitted) if own else fitted
        return Trained(
            self.files(fitted, table), design.model_dump(), _report(job.name, split, scores)
        )

    def evaluate(self, bundle: Bundle, data: Sequence[Source], options: Any, device: str) -> Report:
        model = Decoder.load(bundle, device)
        with open_all(data, options) as files, ExitStack() as stack:
            lines, table = read_timelines(data, files, model.design, stack)
            tested = [_tested(model, table, x, np.ones(len(x.y), bool)) for x in lines if len(x.y)]
        split = seen_words(bundle, all_sources(data))
        return _report(bundle.manifest.name, split, alarms.scores(tested, model.design, options))


class FeatureRecipe(SeizureRecipe):
    """Logistic regression on each channel's spectrum, or on rows of features."""

    method, usual = "spectra", {"rate": 256, "start": 0, "end": 5}

    def fit(self, study: Study, parts: Sequence[Part], prior: Decoder | None) -> Decoder:
        kept = [(y == 1) | (np.arange(len(y)) % (len(y) // MOST_CALM + 1) == 0) for _, y in parts]
        rows, y = (
            np.concatenate([x[side][k] for x, k in zip(parts, kept, strict=True)])
            for side in (0, 1)
        )
        x = study.table[rows].astype(float)
        centre, spread = x.mean(0), x.std(0) + 1e-6
        # Thousands of windows come from a handful of seizures, so the penalty ignores their number.
        model = LogisticRegression(C=300 / len(y), class_weight="balanced", max_iter=500)
        model.fit((x - centre) / spread, y)
        weight = model.coef_[0] / spread
        weights = {
            "weight": np.outer(weight, [0, 1]),
            "bias": (model.intercept_ - centre @ weight) * [0, 1],
        }
        if prior:
            weights = {key: (value + prior.weights[key]) / 2 for key, value in weights.items()}
        return Decoder(study.design, {key: x.astype(np.float32) for key, x in weights.items()})


class CnnLstmRecipe(SeizureRecipe):
    """A CNN-LSTM on raw frames, rebalanced for training; from a base only its head is tuned."""

    method, usual = "cnn-lstm", {"rate": 256, "start": 0, "end": 600 / 256, "low": 0.2}

    def base(self, bundle: Bundle, design: EegConfig) -> Decoder:
        from hexad_training.eeg.deep import Fitted

        return Fitted.of(bundle, design)

    def files(self, fitted: Any, table: np.ndarray) -> dict[str, bytes]:
        return fitted.files(np.array(table[:3]))

    def fit(self, study: Study, parts: Sequence[Part], prior: Decoder | None) -> Decoder:
        from hexad_training.common.trainer import Trainer
        from hexad_training.eeg import deep
        from hexad_training.eeg.balancing import rebalanced

        job, options, design, table = study
        trainer = Trainer(job.checkpoints, job.device, options.seed)
        network = (module := deep.fresh(design, prior, options.seed))["network"]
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
        fitted = deep.Fitted(design, module)
        # NearMiss keeps odd calm frames, after which ordinary ones look preictal. So even odds are
        # put back between the classes as they really are, on the training rows.
        rows, y = map(np.concatenate, zip(*parts, strict=True))
        spaced = (x[:: len(x) // 1000 + 1] for x in (rows[y == 0], rows[y == 1]))
        middle = np.mean([np.diff(fitted.logits(table[x])).mean() for x in spaced])
        network.head[-1].bias.data[1] -= float(middle)
        return fitted
