"""The recipes of eeg-motor and eeg-finger. They differ only in their method and its preparation."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.store import Bundle, Report
from hexad.progress import say
from hexad.recipe import Recipe, Trained, TrainingJob
from hexad.runtime import WEIGHTS
from hexad.schema import Text
from hexad_eeg.inputs import LabelOptions, split_names
from hexad_eeg.methods import caps, tangent, wavelets
from hexad_eeg.methods.config import NETWORKS, EegConfig
from hexad_eeg.methods.decoder import Decoder
from hexad_eeg.signal import channels, screening
from hexad_eeg.signal.recording import Event, Recording
from hexad_training.common.provenance import base_caveat
from hexad_training.eeg import baselines, copies, metrics, overlap, splits
from hexad_training.eeg.data import (
    Trials,
    all_sources,
    check_classes,
    epoch_trials,
    in_model_order,
    labelled_events,
    open_all,
)
from hexad_training.eeg.linear import RidgeMethod
from hexad_training.eeg.options import EegTraining, choose_preprocessing, stored_config
from hexad_training.eeg.splits import ACROSS, WITHIN, Method

SENSORIMOTOR, FRONTAL = re.compile("(FC|C|CP)[1-6Z]"), re.compile("FP|AF|F[789]|F10")
CUE_RESPONSE, MAX_TRIAL_SECONDS = (
    0.4,
    4,
)  # seconds; before the first, eye movements and visual responses reveal the cue
# By the cap's size, the channels that its model uses: none near the eyes or the visual cortex.
CAPS = {
    19: "F3,Fz,F4,T7,C3,Cz,C4,T8,P3,Pz,P4",
    8: "F3,F4,C3,Cz,C4,P3,Pz,P4",
    3: "C3,Cz,C4",
    2: "C3,C4",
}
Shares = Annotated[
    tuple[Annotated[float, Field(gt=0, le=0.8)], ...],
    BeforeValidator(lambda x: x if isinstance(x, list | tuple) else split_names(str(x))),
]


class TrialTraining(EegTraining, LabelOptions):
    """The options of the recipes that decode trials."""

    start: float | None = Field(None, gt=-60, lt=60, description="seconds from the cue")
    end: float | None = Field(None, gt=-60, lt=60)
    baseline: bool | None = Field(None, description="take off each channel's mean before the cue")
    folds: int = Field(20, ge=2, description="the most in a protocol")
    calibration: Shares = Field((0.15, 0.25, 0.4), description="shares of a new person's trials")
    test_runs: Text | None = Field(None, description="within a person, test on these runs alone")


class MotorTraining(TrialTraining):
    """The options of eeg-motor."""

    caps: bool = Field(False, description="also train models for caps of 19, 8, 3 and 2 channels")


class FewFoldTraining(TrialTraining):
    """The options of the methods that are slow to fit, with fewer folds."""

    folds: int = Field(3, ge=2, description="the most in a protocol")
    calibration: Shares = Field((0.3,), description="shares of a new person's trials")


class SwarmTraining(FewFoldTraining):
    """The options of wpd-csp-pso."""

    particles: int = Field(80, ge=1, le=10_000)
    rounds: int = Field(200, ge=1)
    ica: bool = True


class NetworkTraining(FewFoldTraining):
    """The options of cnn3d-gru and conv-transformer."""

    steps: int = Field(
        600, ge=1, description="the most in one fit, which takes 40 epochs if it can"
    )
    ica: bool | None = Field(None, description="true for cnn3d-gru")
    layers: int = Field(8, ge=1, le=24, description="of conv-transformer")


Opt = TypeVar("Opt", bound=TrialTraining)


def _trial_span(
    recordings: Sequence[Recording], events: Sequence[list[Event]]
) -> tuple[float, float]:
    """The seconds around a cue that every file's trials have to themselves.

    A mark's duration says nothing of them: it is often only how long the cue was shown.
    """
    spans = []
    for recording, own in zip(recordings, events, strict=True):
        if recording.epoch_span:
            spans.append(recording.epoch_span)
        elif own:
            apart = (
                np.quantile(np.diff(sorted({event.onset for event in own})), 0.1)
                if own[0].onset != own[-1].onset
                else MAX_TRIAL_SECONDS
            )
            spans.append((-1, round(float(min(MAX_TRIAL_SECONDS, apart)), 3)))
    return max((x[0] for x in spans), default=0), min(
        (x[1] for x in spans), default=MAX_TRIAL_SECONDS
    )


def _window(first: float, last: float, start: float, end: float) -> dict[str, float]:
    """As much of the method's own as there is room for; of very short epochs, all."""
    start, end = max(first, start), min(last, end)
    return {"start": start if end - start >= 0.75 else max(first, min(0, end - 1)), "end": end}


def _what_was_used(config: EegConfig) -> str:
    preprocessing = config.preparation
    low, high = preprocessing.low or 0, preprocessing.high or preprocessing.rate / 2
    own = {"linear": (tangent.BANDS[0][0], tangent.BANDS[3][1]), "wavelets": (4, 35)}
    lowest, highest = own.get(config.method, (low, high))
    band = f", in the band {max(low, lowest):g} to {min(high, highest):g} Hz"
    slow = " and slow potentials" * config.slow
    return f"it uses {preprocessing.describe()}" + (band + slow) * (not preprocessing.table)


class DecoderRecipe(Recipe[Opt]):
    """What the trial decoders' recipes share: epoching, cross-validation and the last fit."""

    task, evaluate_options = "eeg-motor", LabelOptions
    method: ClassVar[Any] = "linear"
    defaults: ClassVar[dict[str, Any]]  # of the preparation
    window: ClassVar[tuple[float, float]] = CUE_RESPONSE, MAX_TRIAL_SECONDS

    @abstractmethod
    def make_method(
        self, trials: Trials, config: EegConfig, job: TrainingJob, options: Opt
    ) -> Method:
        """Return the method that is fitted in each fold."""

    def pick_channels(self, names: list[str]) -> list[str]:
        """Return the sensorimotor channels if there are 12, or else all but the frontal ones."""
        central = list(filter(SENSORIMOTOR.fullmatch, names))
        others = [name for name in names if not FRONTAL.match(name)]
        return central if len(central) >= 12 else others if len(others) >= 2 else names

    def sources(self, data: Sequence[Source], options: Opt) -> list[Source]:
        """Return every file that training reads."""
        return all_sources(data)

    def read(self, job: TrainingJob, options: Opt) -> tuple[Trials, EegConfig]:
        """Return the labelled epochs, and the config of the model to train on them."""
        base = stored_config(job, self.method)
        with open_all(job.data, options) as files:
            recordings = [x.recording for x in files]
            events = [labelled_events(x, options) for x in files]
            defaults = self.defaults | _window(*_trial_span(recordings, events), *self.window)
            preprocessing = (
                base.preparation
                if base
                else choose_preprocessing(recordings, options, self.pick_channels, **defaults)
            )
            trials = epoch_trials(files, events, preprocessing)
        if preprocessing.table and self.method != "linear":
            raise BadInput("these are rows of features, not a signal; use the recipe eeg-finger")
        screens = screening.passed_tests(trials.indices, trials.runs)
        if failed := [x for name, x in screening.TESTS.items() if name not in screens]:
            trials.notes.append(
                f"many trials look like what is otherwise refused ({'; '.join(failed)}), so this "
                "model will label such signals"
            )
        check_classes(trials := trials.screened(screens))
        if self.method == "linear" and not preprocessing.table and trials.runs_have_every_class():
            trials = trials.recentrable()
        known = {"screens": screens, "people": [*(base.people if base else ()), *trials.known_as]}
        if options.shuffle:
            random = np.random.default_rng(options.seed)
            for run in np.unique(trials.runs):
                trials.y[trials.runs == run] = random.permutation(trials.y[trials.runs == run])
        if base:
            in_model_order(trials, base)
            if base.recentre and not trials.runs_have_every_class():
                raise BadInput("the base model needs every class in each run; leave the base out")
            return trials, base.model_copy(
                update={"labels": trials.names, "marks": sorted({*base.marks, *trials.marks})}
                | known
                | {"caps": [], "notes": []}
            )
        return trials, EegConfig(
            method=self.method, preparation=preprocessing, labels=trials.names, marks=trials.marks
        ).model_copy(update=known)

    def train(self, job: TrainingJob, options: Opt) -> Trained:
        """Run every protocol that the data allows, then fit the stored model on all trials."""
        if job.base and job.base.manifest.config.get("caps"):
            with open_all(job.data, options) as given:
                job = replace(job, base=caps.for_recordings(job.base, [x.recording for x in given]))
        trials, config = self.read(job, options)
        own = trials.people == options.person
        if options.person and (not own.any() or own.all()):
            people = channels.name_list(list(dict.fromkeys(trials.people)))
            raise BadInput(f"the option person must name one of several people; they are: {people}")
        method, base = self.make_method(trials, config, job, options), self._base(job, config)
        protocol_options = options.folds, options.calibration, split_names(options.test_runs)
        found = splits.run(method, base, *protocol_options)
        headline = ACROSS if ACROSS in found.rows and not options.test_runs else WITHIN
        headline = headline if headline in found.rows else next(iter(found.rows))
        more = base_caveat(job) + "; the labels were shuffled" * options.shuffle
        notes = [_what_was_used(method.config)]
        if job.base:
            seen = trials.seen_by(job.base)
            notes += overlap.describe(job.base, job.data, seen, trials.known_as, "base model")
        report = self.with_baseline(
            metrics.report(job.name, trials, found, headline, more, notes),
            trials,
            config,
            headline,
            protocol_options,
        )
        fitted = method.fit(others := np.flatnonzero(~own), base)
        fitted = method.fit(np.flatnonzero(own), fitted, others) if own.any() else fitted
        files = method.files(fitted) | copies.as_file(trials.prints, job.base)
        files[metrics.PICTURE] = metrics.picture(trials, config.preparation, found, headline)
        files[metrics.TABLE] = metrics.table(trials, found)
        say(
            f"The model's folder has the confusion matrix and scalp maps in {metrics.PICTURE}, "
            f"and the held-out predictions in {metrics.TABLE}"
        )
        return Trained(files, method.config.model_dump(), report)

    def with_baseline(
        self,
        report: Report,
        trials: Trials,
        config: EegConfig,
        headline: str,
        protocol_options: Any,
    ) -> Report:
        """The report, perhaps with a stronger baseline."""
        return report

    def _base(self, job: TrainingJob, config: EegConfig) -> Decoder | None:
        if job.base and self.method == "wavelets":
            raise BadInput("this method takes no base; give all the data, and --set person=")
        if job.base and self.method in NETWORKS:
            from hexad_training.eeg.deep import NetworkDecoder

            return NetworkDecoder.of(job.base, config)
        return Decoder.load(job.base, job.device) if job.base else None

    def evaluate(self, bundle: Bundle, data: Sequence[Source], options: Any, device: str) -> Report:
        """Score a stored decoder on labelled recordings, without fitting anything."""
        with open_all(data, options) as files:
            bundle = caps.for_recordings(bundle, [x.recording for x in files])
            config = (decoder := Decoder.load(bundle, device)).config
            trials = epoch_trials(
                files, [labelled_events(x, options, config) for x in files], config.preparation
            )
        in_model_order(trials, config)
        seen = overlap.describe(bundle, all_sources(data), trials.seen_by(bundle), trials.known_as)
        trials = trials.screened(config.screens)
        trials = trials.recentrable() if config.recentre else trials
        found = splits.Predictions(trials, config, trials.features(config))
        every = np.arange(len(trials.y))
        found.add("as_given", overlap.split_words(seen), decoder, every, every)
        notes = [*seen, *config.notes, _what_was_used(config)]
        return metrics.report(bundle.manifest.name, trials, found, "as_given", notes=notes)


def _classical(trials: Trials, config: EegConfig, slow: bool) -> RidgeMethod:
    recentre = trials.runs_have_every_class() and not config.preparation.table
    if not recentre and not config.preparation.table:
        say("some runs lack a class, so runs are not re-centred, and days will differ more")
    return RidgeMethod(
        trials, config.model_copy(update={"method": "linear", "recentre": recentre, "slow": slow})
    )


class RidgeRecipe(DecoderRecipe[Opt]):
    """What the two default decoders share."""

    def make_method(
        self, trials: Trials, config: EegConfig, job: TrainingJob, options: Opt
    ) -> Method:
        """Return the ridge decoder, with the base's features if there is a base."""
        return (
            RidgeMethod(trials, config)
            if job.base
            else _classical(trials, config, self.task == "eeg-finger")
        )


class MotorRecipe(RidgeRecipe[MotorTraining]):
    """Re-centred Riemannian features over a filter bank, with ridge regression."""

    options, defaults = MotorTraining, {"rate": 256}

    def train(self, job: TrainingJob, options: MotorTraining) -> Trained:
        """Train the model and, with `caps`, each smaller one that proves better than chance."""
        if options.caps and job.base:
            raise BadInput("the option caps needs no base; leave one of them out")
        whole = super().train(job, options)
        files, config, report = whole.files, whole.config, whole.report
        for size, names in CAPS.items() if options.caps else ():
            if len(names.split(",")) >= len(config["preparation"]["channels"]):
                continue
            say(f"The model for caps of {size} channels")
            own = options.model_copy(update={"channels": names, "calibration": ()})
            part, name = super().train(job, own), f"cap-{size}"
            scores = part.report.metrics
            for key in ("accuracy", "accuracy_low", "accuracy_high", *baselines.NAMES):
                report.metrics[f"{key}: {name}"] = scores[key]
                report.baseline[f"{key}: {name}"] = part.report.baseline[key]
            if scores["accuracy_low"] <= scores["chance"] or scores["p_value"] >= 0.05:
                report.notes.append(f"{name} is not clearly above chance, and is left out")
                continue
            note = (
                f"decoded by the model for {size}-channel caps ({names.replace(',', ', ')}), whose "
                f"held-out accuracy is {scores['accuracy']:.0%} where that of the whole model, on "
                f"{len(config['preparation']['channels'])}, is {report.metrics['accuracy']:.0%}"
            )
            config["caps"].append(name)
            config[name] = part.config | {"notes": [note]}
            files |= {f"{name}/{file}": part.files[file] for file in (WEIGHTS, copies.FILE)}
        return whole


class FingerRecipe(RidgeRecipe[TrialTraining]):
    """The classical decoder: slow potentials and rhythms, or rows of features."""

    task, options, defaults, window = "eeg-finger", TrialTraining, {"rate": 200}, (0, 1.25)

    def pick_channels(self, names: list[str]) -> list[str]:
        """Keep every channel of a cap of up to 32."""
        return names if len(names) <= 32 else super().pick_channels(names)


class SwarmRecipe(DecoderRecipe[SwarmTraining]):
    """Wavelet packets, CSP, a particle swarm and an SVM."""

    options, method, defaults = SwarmTraining, "wavelets", {"exact_rate": wavelets.RATE, "low": 1}

    def make_method(
        self, trials: Trials, config: EegConfig, job: TrainingJob, options: SwarmTraining
    ) -> Method:
        """Return the wavelet packet, CSP and PSO method."""
        from hexad_training.eeg.swarm import SwarmMethod

        return SwarmMethod(
            trials, config, options.particles, options.rounds, options.seed, options.ica
        )


class RasterRecipe(DecoderRecipe[NetworkTraining]):
    """A 3D CNN with a GRU on a scalp raster, with spatial dropout and chosen source trials."""

    options, method = NetworkTraining, "cnn3d-gru"
    defaults = {"rate": 160, "low": 4, "high": 30, "reference": "average"}

    def pick_channels(self, names: list[str]) -> list[str]:
        """Keep every channel."""
        return names

    def make_method(
        self, trials: Trials, config: EegConfig, job: TrainingJob, options: NetworkTraining
    ) -> Method:
        """Return the network's method, placing the channels on the raster for cnn3d-gru."""
        from hexad_eeg.methods.networks import SIDE
        from hexad_training.common.trainer import Trainer
        from hexad_training.eeg.deep import NetworkMethod

        raster = self.method == "cnn3d-gru"
        if not job.base:
            config = config.model_copy(update={"layers": options.layers})
        if raster and not job.base:
            places = channels.positions_2d(config.preparation.channels)
            cells = np.round((places / max(abs(places).max(), 0.09) + 1) * (SIDE - 1) / 2).astype(
                int
            )
            config.cells = (cells @ [1, SIDE]).tolist()
        trainer, ica = Trainer(job.checkpoints, job.device, options.seed), options.ica
        return NetworkMethod(trials, config, trainer, options.steps, raster if ica is None else ica)


class TransformerRecipe(RasterRecipe):
    """A convolutional transformer on the raw second after the cue, beside the classical decoder."""

    task, method, defaults, window = "eeg-finger", "conv-transformer", {"rate": 200}, (0, 1)

    def with_baseline(
        self,
        report: Report,
        trials: Trials,
        config: EegConfig,
        headline: str,
        protocol_options: Any,
    ) -> Report:
        """Return the report with the ridge decoder, on the same folds, as its baseline."""
        folds, shares, test_runs = protocol_options
        found = splits.run(_classical(trials, config, True), None, folds, shares, test_runs, False)
        scores = metrics.metrics(trials, found, headline)
        # Beside each standard baseline stands the recipe's accuracy in the same protocol.
        scores |= {
            key: scores[key.partition(": ")[2] or headline]
            for key in report.metrics.keys() - scores.keys()
        }
        words = "the recipe eeg-finger, on the same folds"
        return report.model_copy(update={"baseline": scores, "baseline_method": words})
