"""The recipes: both networks, the detector alone, or the summariser alone."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import orjson
import safetensors.numpy
import safetensors.torch
from pydantic import Field, PositiveFloat

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.store import Bundle, Report
from hexad.progress import Meter, say
from hexad.recipe import Recipe, Trained, TrainingJob, TrainOptions
from hexad_summarize.config import MinutesConfig, Summariser, Thresholds
from hexad_summarize.detection.cues import CUES_FILE
from hexad_summarize.detection.detector import HEADS_FILE, Framer, Scores
from hexad_summarize.detection.lexicon import LEXICON_FILE
from hexad_summarize.detection.scoring import Scorer
from hexad_summarize.minutes.pipeline import MinutesWriter
from hexad_summarize.minutes.schemas import MinutesOptions
from hexad_summarize.text.terms import COMMON_FILE
from hexad_training.common.lora import adapter_file, named, trainable
from hexad_training.common.trainer import Trainer
from hexad_training.summarize import bases, detection, metrics, summarising, tuning
from hexad_training.summarize.bertscore import bertscore
from hexad_training.summarize.data import Meeting, Split, read_meetings
from hexad_training.summarize.draft import Draft, check_encoder, converts, loaded
from hexad_training.summarize.matching import flagged
from hexad_training.summarize.pairs import common_words

TASK = "meeting-minutes"
SUMMARISER_HELP = "a sequence-to-sequence model: its name on the hub, or a folder"


class SplitOptions(TrainOptions):
    """The options that name the validation and test files."""

    dev: str | None = Field(
        None, description="patterns, joined by |, for the files that set thresholds"
    )
    test: str | None = Field(None, description="the same, for the files to test on")


class DetectorOptions(SplitOptions):
    """The options of any recipe that trains the detector."""

    emphasis: dict[str, PositiveFloat] = Field(
        {}, description="by a pattern of file names, how many times their usual weight"
    )


class MinutesTraining(DetectorOptions):
    """The options of the `meeting-minutes` recipe."""

    detector_steps: int = Field(1100, ge=0)
    summariser_steps: int = Field(700, ge=0)
    summariser: str | None = Field(None, description=SUMMARISER_HELP)
    whisper: str | None = Field(None, description="a Whisper model, on the hub or in a folder")


class DetectorTraining(DetectorOptions):
    """The options of the `meeting-detector` recipe."""

    base: str | None = Field(TASK, description="start from this model")
    steps: int = Field(150, ge=1)


class SummariserTraining(SplitOptions):
    """The options of the `meeting-summariser` recipe."""

    base: str | None = Field(TASK, description="start from this model")
    steps: int = Field(150, ge=0, description="0 registers `summariser` or `whisper` as it is")
    summariser: str | None = Field(None, description=SUMMARISER_HELP)
    whisper: str | None = Field(None, description="a Whisper model, on the hub or in a folder")


class EvaluateOptions(MinutesOptions):
    """The task's options, and those for evaluating it."""

    bertscore: bool = Field(False, description="report BERTScore too, with roberta-base")


Opt = TypeVar("Opt", bound=SplitOptions)


class _Recipe(Recipe[Opt]):
    task = TASK
    evaluate_options = EvaluateOptions

    def evaluate(self, bundle: Bundle, data: Sequence[Source], options: Any, device: str) -> Report:
        meetings = read_meetings(data)
        split = f"all {len(meetings)} meetings given; make sure that it was trained on none of them"
        return _measure(bundle, bundle.manifest.name, split, meetings, options, device)


class MinutesRecipe(_Recipe[MinutesTraining]):
    """Train the detector and fine-tune the summariser on labelled meetings."""

    options = MinutesTraining

    def train(self, job: TrainingJob, options: MinutesTraining) -> Trained:
        return _train(job, options)


class DetectorRecipe(_Recipe[DetectorTraining]):
    """Tune the detector of action items and decisions on your meetings."""

    options = DetectorTraining

    def train(self, job: TrainingJob, options: DetectorTraining) -> Trained:
        given = options.model_dump(exclude={"steps"})
        return _train(
            job, MinutesTraining(**given, detector_steps=options.steps, summariser_steps=0)
        )


class SummariserRecipe(_Recipe[SummariserTraining]):
    """Fine-tune the summariser on your meetings, or register another."""

    options = SummariserTraining

    def train(self, job: TrainingJob, options: SummariserTraining) -> Trained:
        given = options.model_dump(exclude={"steps"})
        return _train(
            job, MinutesTraining(**given, detector_steps=0, summariser_steps=options.steps)
        )


def _train(job: TrainingJob, options: MinutesTraining) -> Trained:
    meetings = read_meetings(job.data)
    if not job.base and not options.detector_steps:
        raise BadInput("with no `base` there is no detector to keep; give it some steps")
    if options.detector_steps or options.summariser_steps:
        split = Split.of(meetings, options.dev, options.test, options.seed)
    else:
        split = Split([], [], meetings)
    if not any(m.reference or m.actions or m.decisions for m in split.test):
        raise BadInput("the test meetings have no `abstract`, `actions` or `decisions` to score")
    draft = Draft.of(job.base) if job.base else _untrained()
    trainer = Trainer(job.checkpoints, job.device, options.seed)
    with TemporaryDirectory(prefix="hexad-") as folder:
        scratch = Path(folder)
        _replace_networks(draft, options, scratch)
        common = common_words(split.train, orjson.loads(draft.files[COMMON_FILE]))
        draft.files[COMMON_FILE] = orjson.dumps(common)
        if options.detector_steps:
            _train_detector(draft, trainer, split, options, scratch)
        if options.summariser_steps:
            _train_summariser(draft, trainer, split, options.summariser_steps, scratch)
        if options.summariser_steps or options.summariser or not job.base:
            draft.design.summariser.convertible = converts(draft.bundle(scratch), split.test[0])
        if not draft.design.summariser.convertible:
            say("summariser: it does not convert to CTranslate2, so it will run on Torch, slower")
        local = EvaluateOptions(local=True)
        report = _measure(
            draft.bundle(scratch), job.name, str(split), split.test, local, job.device
        )
    return Trained(draft.files, draft.design.model_dump(), report)


def _untrained() -> Draft:
    summariser = Summariser(
        network=bases.SUMMARISER, most_tokens=512, prompts={"section": "Summarize: "}
    )
    parts = {"encoder": bases.ENCODER, "embedder": bases.EMBEDDER, "whisper": bases.WHISPER}
    design = MinutesConfig(thresholds=Thresholds(), summariser=summariser, **parts)
    return Draft(design, {COMMON_FILE: b"{}"})


def _replace_networks(draft: Draft, options: MinutesTraining, scratch: Path) -> None:
    if options.whisper:
        draft.drop("whisper")
        draft.design.whisper, files = named(options.whisper, bases.WHISPER)
        draft.files |= files
    if options.summariser:
        draft.drop("summariser")
        network, files = named(options.summariser, bases.SUMMARISER)
        draft.files |= files
        model, tokenizer = network.load(draft.bundle(scratch))
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise BadInput(f"{options.summariser} has no tokenizer.json; choose a model that has")
        positions = getattr(model.config, "max_position_embeddings", 512)
        prompt = "Summarize: " if "t5" in model.config.model_type else ""
        draft.design.summariser = Summariser(
            network=network, most_tokens=min(positions, 1024), prompts={"section": prompt}
        )


def _train_detector(
    draft: Draft, trainer: Trainer, split: Split, options: MinutesTraining, scratch: Path
) -> None:
    if not any(meeting.actions or meeting.decisions for meeting in split.train):
        raise BadInput("the training meetings have no `actions` or `decisions` to learn from")
    design = draft.design
    model, tokenizer = design.encoder.load(draft.bundle(scratch), merged=False)
    design.encoder, model = detection.widened(design.encoder, model, trainer.seed)
    design.encoder, model = trainable(design.encoder, model, trainer, detection.RANK)
    heads = safetensors.torch.load(draft.files[HEADS_FILE]) if HEADS_FILE in draft.files else None
    network, framer = detection.Network(model, heads), Framer(tokenizer.backend_tokenizer)
    detection.fit(trainer, network, framer, split.train, options.detector_steps, options.emphasis)
    draft.files |= adapter_file(design.encoder, model)
    draft.files[HEADS_FILE] = safetensors.torch.save(network.taught_heads())

    bundle = draft.bundle(scratch)
    check_encoder(bundle, split.dev[0])
    _tune(draft, loaded(bundle, trainer.device).scorer, split, options.emphasis)


def _tune(draft: Draft, scorer: Scorer, split: Split, emphasis: dict[str, float]) -> None:
    """What the meetings are too few to fit stays as the base model has it."""
    encoded = []
    with Meter("thresholds", "meetings", len(split.dev)) as meter:
        for meeting in split.dev:
            encoded.append(replace(scorer, lexicon=None).score(meeting.sentences))
            meter()

    def scored(by: Scorer) -> tuning.Scored:
        again = (by.score(x.sentences, Scores(x.logits, x.names)) for x in encoded)
        return list(zip(split.dev, again, strict=True))

    if lexicon := tuning.fit_lexicon(split.train, scored(replace(scorer, lexicon=None))):
        draft.files[LEXICON_FILE] = safetensors.numpy.save(asdict(lexicon))
        draft.files.pop(CUES_FILE, None)  # the lexicon takes their place
        scorer = replace(scorer, lexicon=lexicon, ngrams=None)
    draft.design.thresholds = tuning.thresholds(scored(scorer), draft.design.thresholds, emphasis)


def _train_summariser(
    draft: Draft, trainer: Trainer, split: Split, steps: int, scratch: Path
) -> None:
    summariser = draft.design.summariser
    model, tokenizer = summariser.network.load(draft.bundle(scratch), merged=False)
    summariser.network, model = trainable(summariser.network, model, trainer, bases.RANK)
    known, summariser.prompts = summariser.prompts, summarising.PROMPTS
    examples = summarising.Examples(
        split.train,
        summariser,
        tokenizer.backend_tokenizer,
        orjson.loads(draft.files[COMMON_FILE]),
        trainer.seed,
    )
    summarising.fit(trainer, model, examples, steps)
    draft.files |= adapter_file(summariser.network, model)
    jobs = {*known, *examples.pairs}
    summariser.prompts = {job: text for job, text in summarising.PROMPTS.items() if job in jobs}


def _measure(
    bundle: Bundle,
    name: str,
    split: str,
    meetings: Sequence[Meeting],
    options: EvaluateOptions,
    device: str,
) -> Report:
    models, attempts = loaded(bundle, device).models(options), []
    with Meter("scoring", "meetings", len(meetings)) as meter:
        for meeting in meetings:
            scored = models.scorer.score(meeting.sentences)
            minutes = MinutesWriter(meeting.utterances, scored, models, options).minutes()
            found = flagged(meeting.sentences, scored.actions)
            attempts.append(
                metrics.Attempt(
                    minutes.summary,
                    minutes.action_items,
                    minutes.decisions,
                    found,
                    minutes.possible_items,
                )
            )
            meter()
    similarity = bertscore(device) if options.bertscore else None
    return metrics.report(name, split, meetings, attempts, similarity)
