"""The recipes of eeg-motor and eeg-finger. They differ only in their method and its preparation."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.store import Bundle, Report
from hexad.progress import say
from hexad.recipe import Recipe, Trained, TrainingJob
from hexad.schema import Text
from hexad_eeg.inputs import Labelling, names_in
from hexad_eeg.methods import wavelets
from hexad_eeg.methods.config import NETWORKS, EegConfig
from hexad_eeg.methods.decoder import Decoder
from hexad_eeg.signal import channels
from hexad_eeg.signal.recording import Event, Recording
from hexad_training.common.provenance import base_caveat, seen_words
from hexad_training.eeg import metrics, splits
from hexad_training.eeg.data import (
    Trials,
    all_sources,
    check_classes,
    cut,
    in_model_order,
    labelled,
    open_all,
)
from hexad_training.eeg.linear import Linear
from hexad_training.eeg.options import EegTraining, base_design, preparation
from hexad_training.eeg.splits import ACROSS, WITHIN, Method

SENSORIMOTOR, NEAR_THE_EYES = re.compile("(FC|C|CP)[1-6Z]"), re.compile("FP|AF|F[789]|F10")
CUE_RESPONSE, LONGEST = (
    0.4,
    4,
)  # seconds; until the first, the eyes and the view tell the cue's side
Shares = Annotated[
    tuple[Annotated[float, Field(gt=0, le=0.8)], ...],
    BeforeValidator(lambda x: x if isinstance(x, list | tuple) else names_in(str(x))),
]


class TrialTraining(EegTraining, Labelling):
    start: float | None = Field(None, gt=-60, lt=60, description="seconds from the cue")
    end: float | None = Field(None, gt=-60, lt=60)
    baseline: bool | None = Field(None, description="take off each channel's mean before the cue")
    folds: int = Field(20, ge=2, description="the most in a protocol")
    calibration: Shares = Field((0.15, 0.25, 0.4), description="shares of a new person's trials")
    test_runs: Text | None = Field(None, description="within a person, test on these runs alone")


class SlowTraining(TrialTraining):
    folds: int = Field(3, ge=2, description="the most in a protocol")
    calibration: Shares = Field((0.3,), description="shares of a new person's trials")


class SwarmTraining(SlowTraining):
    particles: int = Field(80, ge=1, le=10_000)
    rounds: int = Field(200, ge=1)
    ica: bool = True


class NetworkTraining(SlowTraining):
    steps: int = Field(
        600, ge=1, description="the most in one fit, which takes 40 epochs if it can"
    )
    ica: bool | None = Field(None, description="true for cnn3d-gru")
    layers: int = Field(8, ge=1, le=24, description="of conv-transformer")


Opt = TypeVar("Opt", bound=TrialTraining)


def _room(recordings: Sequence[Recording], events: Sequence[list[Event]]) -> tuple[float, float]:
    """The seconds around a cue that every file's trials have to themselves."""
    rooms = []
    for recording, own in zip(recordings, events, strict=True):
        if recording.room:
            rooms.append(recording.room)
        elif own:
            lasting = float(np.median([event.duration for event in own]))
            apart = (
                np.quantile(np.diff([event.onset for event in own]), 0.1) if own[1:] else LONGEST
            )
            rooms.append((-1, float(min(lasting if lasting >= 1 else LONGEST, apart))))
    return max((x[0] for x in rooms), default=0), min((x[1] for x in rooms), default=LONGEST)


def _window(first: float, last: float, start: float, end: float) -> dict[str, float]:
    """As much of the method's own as there is room for; of very short epochs, all."""
    start, end = max(first, start), min(last, end)
    return {"start": start if end - start >= 0.75 else max(first, min(0, end - 1)), "end": end}


class DecoderRecipe(Recipe[Opt]):
    task, evaluate_options = "eeg-motor", Labelling
    method: ClassVar[Any] = "linear"
    usual: ClassVar[dict[str, Any]]  # of the preparation
    window: ClassVar[tuple[float, float]] = CUE_RESPONSE, LONGEST

    @abstractmethod
    def make(self, trials: Trials, design: EegConfig, job: TrainingJob, options: Opt) -> Method: ...

    def prefer(self, names: list[str]) -> list[str]:
        central = list(filter(SENSORIMOTOR.fullmatch, names))
        others = [name for name in names if not NEAR_THE_EYES.match(name)]
        return central if len(central) >= 12 else others if len(others) >= 2 else names

    def sources(self, data: Sequence[Source], options: Opt) -> list[Source]:
        return all_sources(data)

    def read(self, job: TrainingJob, options: Opt) -> tuple[Trials, EegConfig]:
        base = base_design(job, self.method)
        with open_all(job.data, options) as files:
            recordings, events = (
                [x.recording for x in files],
                [labelled(x, options) for x in files],
            )
            usual = self.usual | _window(*_room(recordings, events), *self.window)
            how = (
                base.preparation if base else preparation(recordings, options, self.prefer, **usual)
            )
            trials = cut(files, events, how)
        if how.table and self.method != "linear":
            raise BadInput("these are rows of features, not a signal; use the recipe eeg-finger")
        check_classes(trials)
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
            )
        return trials, EegConfig(
            method=self.method, preparation=how, labels=trials.names, marks=trials.marks
        )

    def train(self, job: TrainingJob, options: Opt) -> Trained:
        trials, design = self.read(job, options)
        own = trials.people == options.person
        if options.person and (not own.any() or own.all()):
            people = channels.name_list(list(dict.fromkeys(trials.people)))
            raise BadInput(f"the option person must name one of several people; they are: {people}")
        method, base = self.make(trials, design, job, options), self._base(job, design)
        asked = options.folds, options.calibration, names_in(options.test_runs)
        found = splits.run(method, base, *asked)
        lead = ACROSS if ACROSS in found.rows and not options.test_runs else WITHIN
        lead = lead if lead in found.rows else next(iter(found.rows))
        more = base_caveat(job) + "; the labels were shuffled" * options.shuffle
        report = self.beside(
            metrics.report(job.name, trials, found, lead, more), trials, design, lead, asked
        )
        fitted = method.fit(others := np.flatnonzero(~own), base)
        fitted = method.fit(np.flatnonzero(own), fitted, others) if own.any() else fitted
        files = method.files(fitted) | {
            metrics.PICTURE: metrics.picture(trials, design.preparation, found, lead)
        }
        say(f"The confusion matrix and scalp maps are in the model's {metrics.PICTURE}")
        return Trained(files, method.design.model_dump(), report)

    def beside(
        self, report: Report, trials: Trials, design: EegConfig, lead: str, asked: Any
    ) -> Report:
        """The report, perhaps with a stronger baseline."""
        return report

    def _base(self, job: TrainingJob, design: EegConfig) -> Decoder | None:
        if job.base and self.method == "wavelets":
            raise BadInput("this method takes no base; give all the data, and --set person=")
        if job.base and self.method in NETWORKS:
            from hexad_training.eeg.deep import Fitted

            return Fitted.of(job.base, design)
        return Decoder.load(job.base, job.device) if job.base else None

    def evaluate(self, bundle: Bundle, data: Sequence[Source], options: Any, device: str) -> Report:
        design = (decoder := Decoder.load(bundle, device)).design
        with open_all(data, options) as files:
            trials = cut(files, [labelled(x, options, design) for x in files], design.preparation)
        in_model_order(trials, design)
        found, every = (
            splits.Outcomes(trials, design, trials.described(design)),
            np.arange(len(trials.y)),
        )
        found.add("as_given", seen_words(bundle, all_sources(data)), decoder, every, every)
        return metrics.report(bundle.manifest.name, trials, found, "as_given")


def _classical(trials: Trials, design: EegConfig, slow: bool) -> Linear:
    recentre = trials.runs_have_every_class() and not design.preparation.table
    if not recentre and not design.preparation.table:
        say("some runs lack a class, so runs are not re-centred, and days will differ more")
    return Linear(
        trials, design.model_copy(update={"method": "linear", "recentre": recentre, "slow": slow})
    )


class MotorRecipe(DecoderRecipe[TrialTraining]):
    """Re-centred Riemannian features over a filter bank, with ridge regression."""

    options, usual = TrialTraining, {"rate": 256}

    def make(
        self, trials: Trials, design: EegConfig, job: TrainingJob, options: TrialTraining
    ) -> Method:
        return (
            Linear(trials, design)
            if job.base
            else _classical(trials, design, self.task == "eeg-finger")
        )


class FingerRecipe(MotorRecipe):
    """The classical decoder: slow potentials and rhythms, or rows of features."""

    task, usual, window = "eeg-finger", {"rate": 200}, (0, 1.25)

    def prefer(self, names: list[str]) -> list[str]:
        return names if len(names) <= 32 else super().prefer(names)


class SwarmRecipe(DecoderRecipe[SwarmTraining]):
    """Wavelet packets, CSP, a particle swarm and an SVM."""

    options, method, usual = SwarmTraining, "wavelets", {"exact_rate": wavelets.RATE, "low": 1}

    def make(
        self, trials: Trials, design: EegConfig, job: TrainingJob, options: SwarmTraining
    ) -> Method:
        from hexad_training.eeg.swarm import Swarm

        return Swarm(trials, design, options.particles, options.rounds, options.seed, options.ica)


class RasterRecipe(DecoderRecipe[NetworkTraining]):
    """A 3D CNN with a GRU on a scalp raster, with spatial dropout and chosen source trials."""

    options, method = NetworkTraining, "cnn3d-gru"
    usual = {"rate": 160, "low": 4, "high": 30, "reference": "average"}

    def prefer(self, names: list[str]) -> list[str]:
        return names

    def make(
        self, trials: Trials, design: EegConfig, job: TrainingJob, options: NetworkTraining
    ) -> Method:
        from hexad_eeg.methods.networks import SIDE
        from hexad_training.common.trainer import Trainer
        from hexad_training.eeg.deep import Deep

        raster = self.method == "cnn3d-gru"
        if not job.base:
            design = design.model_copy(update={"layers": options.layers})
        if raster and not job.base:
            places = channels.places(design.preparation.channels)
            cells = np.round((places / max(abs(places).max(), 0.09) + 1) * (SIDE - 1) / 2).astype(
                int
            )
            design.cells = (cells @ [1, SIDE]).tolist()
        trainer, ica = Trainer(job.checkpoints, job.device, options.seed), options.ica
        return Deep(trials, design, trainer, options.steps, raster if ica is None else ica)


class TransformerRecipe(RasterRecipe):
    """A convolutional transformer on the raw second after the cue, beside the classical decoder."""

    task, method, usual, window = "eeg-finger", "conv-transformer", {"rate": 200}, (0, 1)

    def beside(
        self, report: Report, trials: Trials, design: EegConfig, lead: str, asked: Any
    ) -> Report:
        found = splits.run(_classical(trials, design, True), None, *asked)
        scores, words = (
            metrics.metrics(trials, found, lead),
            "the recipe eeg-finger, on the same folds",
        )
        return report.model_copy(update={"baseline": scores, "baseline_method": words})
