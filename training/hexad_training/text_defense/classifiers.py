"""The recipes text-classify and maskpure."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from safetensors.torch import load, save

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.pretrained import Pretrained, loading
from hexad.models.store import Bundle, Report
from hexad.recipe import Recipe, Trained, TrainingJob, TrainOptions
from hexad_text_defense.classify.config import LEXICON_FILE, VOTER_FILE, ClassifierConfig, Method
from hexad_text_defense.classify.filler import Filler
from hexad_text_defense.classify.lexicon import Lexicon
from hexad_text_defense.classify.purifier import Purifier
from hexad_text_defense.classify.spelling import Dictionary
from hexad_text_defense.rows import Columns, folded
from hexad_text_defense.runtime.networks import Network
from hexad_training.common.lora import adapter_file, draft_bundle, named
from hexad_training.common.trainer import Trainer
from hexad_training.text_defense import data as corpus
from hexad_training.text_defense import metrics, voters
from hexad_training.text_defense.perturbing import Perturber
from hexad_training.text_defense.train import Labelled, purifying, train_classifier, tune_filler

FILLER = Pretrained(
    role="filler",
    name="distilbert/distilbert-base-uncased",
    revision="12040accade4e8a0f71eabdb258fecc2e7e948be",
    loader="AutoModelForMaskedLM",
)
# The top two layers mostly serve the masked words of pre-training.
ENCODER = Pretrained(
    role="classifier",
    name="FacebookAI/roberta-base",
    revision="e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    loader="AutoModelForSequenceClassification",
    changes={"num_hidden_layers": 10},
)
FINE_TUNING_PACE = 0.5  # of the learning rate, so that a base model keeps what it knows


class ClassifierTraining(TrainOptions, Columns):
    """The options of the recipes text-classify and maskpure."""

    classifier: str | None = Field(None, description="wrap this one, on the hub or in a folder")
    encoder: str | None = Field(None, description="or train one from this encoder")
    filler: str | None = Field(None, description="a masked language model, on the hub or local")
    labels: str | None = Field(None, description="names for the labels 0, 1, ..., with commas")
    steps: int | None = Field(None, ge=0, description="of the classifier; none if it is wrapped")
    filler_steps: int | None = Field(None, ge=0, description="both follow the data's size")
    blend: float = Field(0, ge=0, lt=1, description="the share of a base's adapter to mix back in")
    keep_words: bool = Field(False, description="leave a base's word counts and scores as they are")
    test: str | None = Field(None, description="a pattern for the files to test on")


class ClassifyRecipe(Recipe[ClassifierTraining]):
    """Wrap a classifier in MaskPure, or train one on perturbed and purified text."""

    task = "text-classify"
    options = ClassifierTraining
    evaluate_options = metrics.Evaluation
    method: ClassVar[Method] = Method()
    hardens: ClassVar[bool] = True

    def train(self, job: TrainingJob, options: ClassifierTraining) -> Trained:
        """Count words, tune the masked language model, train the classifier, and score it all."""
        examples = corpus.read(job.data, options)
        train, test, split = corpus.split(examples, options.test, options.seed)
        with TemporaryDirectory(prefix="hexad-") as folder:
            draft = _Draft(Path(folder), job, options)
            draft.begin(examples, self.method)
            numbers = corpus.numbering(examples, draft.config.labels)
            rows = [(x.text or "", numbers[x.label]) for x in train]
            draft.count([] if options.keep_words else rows)
            steps = int(np.clip(sum(len(text.split()) for text, _ in rows) / 250, 100, 1500))
            draft.tune_filler(rows, _or(options.filler_steps, min(steps, 500)))
            steps = _or(options.steps, 0 if options.classifier else steps)
            draft.train_classifier(rows, steps, self.hardens)
            if not options.keep_words:
                purifier = Purifier(draft.bundle(), job.device)
                draft.files[VOTER_FILE] = voters.fit(draft.trainer, purifier, rows)
            scoring = metrics.Evaluation(seed=options.seed)
            report = metrics.report(draft.bundle(), job.name, split, test, scoring, job.device)
        return Trained(draft.files, draft.config.model_dump(), report)

    def evaluate(self, bundle: Bundle, data: Sequence[Source], options: Any, device: str) -> Report:
        """Score a stored classifier with and without its defence."""
        if options.labels:
            raise BadInput("option labels: a stored model has its own; leave the option out")
        return _report(bundle, bundle.manifest.name, corpus.read(data, options), options, device)

    def evaluate_outside(
        self, name: str, data: Sequence[Source], options: Any, device: str
    ) -> Report:
        """Score a transformers classifier bare, and wrapped in a defence that saw no data."""
        test = corpus.read(data, options)
        with TemporaryDirectory(prefix="hexad-") as folder:
            job = TrainingJob(name, data, None, device, Path(folder))
            wrapping = ClassifierTraining(classifier=name, labels=options.labels)
            draft = _Draft(Path(folder), job, wrapping)
            draft.begin(test, self.method)
            draft.count([])
            draft.files[VOTER_FILE] = voters.untrained(len(draft.config.labels))
            return _report(draft.bundle(), name, test, options, device)


class PaperRecipe(ClassifyRecipe):
    """MaskPure as published: even masks, the likeliest fill, and a classifier of clean text."""

    method = Method(
        rate=0.3,
        rare_rate=0,
        vote="majority",
        stop="settled",
        temperature=0,
        spelling=False,
        anchored=False,
        certify_by="fills",
        certify_rate=0.9,
    )
    hardens = False


def _report(
    bundle: Bundle, name: str, test: Sequence[corpus.Example], options: Any, device: str
) -> Report:
    split = f"all {len(test):,} rows given; make sure that it was trained on none"
    return metrics.report(bundle, name, split, test, options, device)


def _blended(before: bytes, tuned: bytes, share: float) -> bytes:
    """Weight averaging, which keeps much of what fine-tuning forgets."""
    old, new = load(before), load(tuned)
    return save({key: x.float().lerp(old[key].float(), share).half() for key, x in new.items()})


def _or(given: int | None, usual: int) -> int:
    return usual if given is None else given


def _config_of(name: str, network: Pretrained, heads: tuple[str, ...]) -> Any:
    """transformers would give a model that lacks the head a random one, without a word."""
    with loading(name) as transformers:
        place = name if network.revision else Path(name).expanduser()
        config = transformers.AutoConfig.from_pretrained(
            place, revision=network.revision, trust_remote_code=False
        )
    if not any(architecture.endswith(heads) for architecture in config.architectures or ()):
        hint = "; to train one from it, use --set encoder=" * (network.role == "classifier")
        raise BadInput(f"{name} is not a trained {network.role} (a {heads[0]} model){hint}")
    return config


def _wrapped_labels(
    name: str, network: Pretrained, given: list[str] | None, examples: Sequence[corpus.Example]
) -> list[str]:
    """For each of a classifier's outputs: the given name, or the data's, or its own."""
    config = _config_of(name, network, ("ForSequenceClassification",))
    labels = [str(config.id2label[index]) for index in range(config.num_labels)]
    if len(labels) < 2 or config.problem_type == "multi_label_classification":
        raise BadInput(f"{name} does not choose one of several labels, so it cannot vote")
    if given:
        if len(given) != len(labels):
            raise BadInput(f"option labels: {name} has {len(labels)} outputs; name each, in order")
        return given
    hint = ", or name its outputs in order with --set labels=A,B"
    for label, index in corpus.numbering(examples, labels, hint).items():
        labels[index] = label
    return labels


class _Draft:
    """A model's config and files, as each stage changes them."""

    def __init__(self, scratch: Path, job: TrainingJob, options: ClassifierTraining) -> None:
        self.scratch, self.job, self.options = scratch, job, options
        pace = FINE_TUNING_PACE if job.base else 1
        self.trainer = Trainer(job.checkpoints, job.device, options.seed, pace)
        self.files: dict[str, bytes] = {}

    def bundle(self) -> Bundle:
        return draft_bundle(self.scratch, "text-classify", self.config.model_dump(), self.files)

    def begin(self, examples: Sequence[corpus.Example], method: Method) -> None:
        options, base = self.options, self.job.base
        if sum(map(bool, [base, options.classifier, options.encoder])) > 1:
            raise BadInput("give only one of the options base, classifier and encoder")
        if base:
            if options.filler or options.labels:
                raise BadInput("`base` brings its own filler and labels; leave those options out")
            self.config: ClassifierConfig = ClassifierConfig.of(base).model_copy(
                update={"method": method.model_copy()}
            )
            self.files = {name: base.read(name) for name in base.manifest.checksums}
            return
        if options.keep_words:
            raise BadInput("option keep_words: only a model from --set base=MODEL has any to keep")
        if options.steps == 0 and not options.classifier:
            raise BadInput("a new classifier needs steps; to wrap one, add --set classifier=NAME")
        given = [x.strip() for x in options.labels.split(",")] if options.labels else None
        if given and (len(set(map(folded, given))) < max(len(given), 2) or not all(given)):
            raise BadInput("option labels: give two or more different names, with commas")
        found = corpus.labels_of(examples)
        filler, self.files = named(options.filler or FILLER.name, FILLER)
        name = options.classifier or options.encoder or ENCODER.name
        classifier, files = named(name, ENCODER)
        self.files |= files
        if options.filler:
            _config_of(options.filler, filler, ("ForMaskedLM", "ForPreTraining"))
        if options.classifier:
            labels = _wrapped_labels(options.classifier, classifier, given, examples)
        else:
            labels = given or found
            head = {"num_labels": len(labels), "ignore_mismatched_sizes": True}
            classifier = classifier.model_copy(update={"changes": classifier.changes | head})
        self.config = ClassifierConfig(
            labels=labels,
            filler=filler,
            classifier=classifier,
            lower=not options.classifier,
            method=method.model_copy(),
        )

    def count(self, rows: Sequence[Labelled]) -> None:
        stored = self.files.get(LEXICON_FILE)
        self.lexicon = Lexicon.parse(stored) if stored else Lexicon({}, len(self.config.labels))
        self.lexicon.add(rows)
        self.files[LEXICON_FILE] = self.lexicon.stored()

    def _load(self, described: Pretrained) -> tuple[Any, Network]:
        torch.manual_seed(self.options.seed)  # a new head is drawn at random
        model, tokenizer = described.load(self.bundle(), merged=False)
        return model, Network.on_torch(described, model, tokenizer, self.job.device)

    def tune_filler(self, rows: Sequence[Labelled], steps: int) -> None:
        if steps:
            config = self.config
            loaded = self._load(config.filler)
            config.filler, model = tune_filler(self.trainer, config.filler, *loaded, rows, steps)
            self.files |= adapter_file(config.filler, model)

    def train_classifier(self, rows: Sequence[Labelled], steps: int, harden: bool) -> None:
        if not steps:
            return
        config, change = self.config, None
        if harden:
            bundle = self.bundle()
            filler = Filler(Network.load(config.filler, bundle, self.job.device))
            perturber = Perturber.of(config.filler, bundle, self.lexicon)
            change = purifying(
                filler, Dictionary(self.lexicon, filler.known), perturber, config.method
            )
        if config.lower:
            rows = [(text.lower(), label) for text, label in rows]
        loaded = self._load(config.classifier)
        config.classifier, model = train_classifier(
            self.trainer, config.classifier, *loaded, rows, change, steps
        )
        ((name, tuned),) = adapter_file(config.classifier, model).items()
        before = self.files.get(name)
        self.files[name] = _blended(before, tuned, self.options.blend) if before else tuned
