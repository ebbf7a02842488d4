"""The `exon-class` and `aspect` recipes."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pydantic import Field
from safetensors.numpy import load, save
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from torch import Tensor, nn
from torch.nn import functional as F

from hexad.errors import BadInput, unknown
from hexad.files import Source
from hexad.io import tables
from hexad.models.store import Bundle, Report
from hexad.recipe import Recipe, Trained, TrainingJob
from hexad.runtime import in_batches, load_weights, torch_graph
from hexad_splice import dna
from hexad_splice.dna import Floats, N
from hexad_splice.exon_class import flanked
from hexad_splice.exon_class.config import Branches, ExonClassConfig
from hexad_splice.exon_class.features import describe
from hexad_splice.exon_class.methods import Method, aspect_inputs, load_method
from hexad_splice.exon_class.networks import networks_of
from hexad_splice.scanner.exons import outline, site_windows
from hexad_splice.scanner.networks import Networks
from hexad_splice.scanner.scan import TABLES
from hexad_splice.scanner.track import Track
from hexad_training.common.export import export
from hexad_training.common.trainer import Trainer
from hexad_training.splice.labelled import (
    Example,
    Labelled,
    Learning,
    Parts,
    Scoring,
    divide,
    read_labelled,
    to_score,
)
from hexad_training.splice.scanners import OnScanner, named_scanner
from hexad_training.splice.splits import seen_by, seen_file

BASELINE = "baseline.safetensors"
ORDER = ("constitutive", "cassette", "alt3", "alt5")  # AUCs are of each against the first
BATCH = 128


class Classes(Learning):
    """The options that both exon recipes have."""

    classes: str | None = Field(
        None, description="learn only these, such as constitutive,alt3 for a pairwise task"
    )
    balance: bool = Field(True, description="weigh each class by the inverse of its size")


class ExonTraining(Classes, OnScanner):
    """The options of the `exon-class` recipe."""


class AspectTraining(Classes):
    """The options of the `aspect` recipe."""

    branches: Branches = Field("both", description="which branches read the exon")
    word: int = Field(4, ge=3, le=6, description="the k of the transformer's k-mers")


class _OfExons(Recipe[Any]):
    task = "exon-class"
    evaluate_options = Scoring

    def evaluate(
        self, bundle: Bundle, data: Sequence[Source], options: Scoring, device: str
    ) -> Report:
        method, labels = load_method(bundle, device)
        exons = read_labelled(data, lambda _: _example, options.group)[0]
        known = np.isin(exons.label, labels)
        if not known.any():
            raise BadInput(unknown("label", str(exons.label[0]), labels))
        test, words = to_score(exons[known], bundle, options)
        words += f"; {(~known).sum():,} rows of other classes are not scored" * (not known.all())
        return _report(
            bundle.manifest.name, words, method, load(bundle.read(BASELINE)), test, labels
        )


class ExonRecipe(_OfExons):
    """Train an exon classifier on the scanner's view of each exon's sites and their rivals."""

    options = ExonTraining

    def train(self, job: TrainingJob, options: ExonTraining) -> Trained:
        parts, design = _divided(job, options, None, 4)
        networks = _networks(job, design, options.seed)
        scanner = job.base or named_scanner(options.scanner or "splice-sites")
        if not job.base:
            load_weights(scanner, whole := Networks())
            networks["reader"].load_state_dict(whole.judge.reader.state_dict())
        found, reader = load(scanner.read(TABLES)), torch_graph(networks["reader"].half().float())

        def inputs(exons: Sequence[dna.Codes]) -> list[np.ndarray]:
            batches = (
                describe(exons[at : at + 2048], found, reader) for at in range(0, len(exons), 2048)
            )
            return [np.concatenate(column) for column in zip(*batches, strict=True)]

        train = inputs(parts.train.sequences)
        for number, member in enumerate(networks["classifier"].members, 1):
            _fit(job, options, f"member-{number}", member, train, parts, design, 16, 5e-3, 0.1)
        track = Track(parts.train.sequences[:32])
        start, end = track.starts + flanked.INTRON, track.ends - flanked.INTRON
        examples = {
            "reader": (site_windows(track, start, end), outline(start, end, 0 * start)),
            "classifier": [x[:32] for x in train],
        }
        files = export(networks, examples, half=True) | {TABLES: save(found)}
        graph = torch_graph(networks["classifier"])
        trained = _finished(job, parts, design, files, lambda exons: graph(*inputs(exons)))
        return replace(trained, inherited=scanner.manifest.data)


class AspectRecipe(_OfExons):
    """Train ASPECT: a k-mer transformer and an EfficientNet-style CNN, side by side."""

    options = AspectTraining

    def train(self, job: TrainingJob, options: AspectTraining) -> Trained:
        parts, design = _divided(job, options, options.branches, options.word)
        networks, train = _networks(job, design, options.seed), aspect_inputs(parts.train.sequences)
        _fit(job, options, "aspect", networks["classifier"], train, parts, design, 12, 3e-3, 0.3)
        files = export(networks, {"classifier": [x[:32] for x in train]}, half=True)
        graph = torch_graph(networks["classifier"])
        return _finished(
            job, parts, design, files, lambda exons: in_batches(graph, 256, *aspect_inputs(exons))
        )


def _example(row: tables.Row, text: str) -> Example:
    codes, label = dna.encode(flanked.checked(text)), str(row.cells["label"])
    return Example(
        codes, label.lower() if label.lower() in ORDER else label, zlib.crc32(codes.tobytes())
    )


def _divided(
    job: TrainingJob, options: Classes, branches: Branches | None, word: int
) -> tuple[Parts, ExonClassConfig]:
    exons = read_labelled(job.data, lambda _: _example, options.group, options.species)[0]
    found = set(exons.label.tolist())
    labels = [*(x for x in ORDER if x in found), *sorted(found - set(ORDER))]
    if options.classes:
        wanted = [name.strip() for name in options.classes.split(",")]
        if strangers := set(wanted) - found:
            raise BadInput(unknown("class", min(strangers), found))
        labels = [x for x in labels if x in wanted]
    if not 2 <= len(labels) <= 50:
        raise BadInput(f"the exons have {len(labels):,} labels, and it takes from 2 to 50")
    parts = divide(exons[np.isin(exons.label, labels)], options, seen_by(job.base))
    if missing := set(labels) - set(parts.train.label.tolist()):
        raise BadInput(f"no exon of the class {min(missing)!r} is left to train on; add some")
    return parts, ExonClassConfig(labels=labels, branches=branches, word=word)


def _networks(job: TrainingJob, design: ExonClassConfig, seed: int) -> Any:
    torch.manual_seed(seed)
    networks = networks_of(design)
    if job.base:
        if (theirs := ExonClassConfig.model_validate(job.base.manifest.config)) != design:
            raise BadInput(
                f"{job.base.manifest.name} has other classes or another shape ({theirs}); "
                "match them, or train without a base"
            )
        load_weights(job.base, networks)
    return networks


def _classes(data: Labelled, labels: Sequence[str]) -> np.ndarray:
    return np.array([labels.index(label) for label in data.label])


def _fit(
    job: TrainingJob,
    options: Classes,
    stage: str,
    module: nn.Module,
    inputs: Sequence[np.ndarray],
    parts: Parts,
    design: ExonClassConfig,
    epochs: float,
    rate: float,
    decay: float,
) -> None:
    y = _classes(parts.train, design.labels)
    pace = Trainer.pace_for(10 * len(y)) if job.base else 1
    trainer = Trainer(job.checkpoints, job.device, options.seed, pace)
    weights = trainer.tensor(1 / np.bincount(y)).float() if options.balance else None

    def loss(random: np.random.Generator, _: int) -> Tensor:
        rows = random.integers(len(y), size=BATCH)
        logits = module(*(trainer.tensor(x[rows]) for x in inputs))
        return F.cross_entropy(logits, trainer.tensor(y[rows]), weights)

    steps = int(max(epochs * len(y) / BATCH, 100) * options.effort) + 1
    trainer.fit(stage, module, loss, steps, rate, decay)


def _words(data: Labelled) -> Floats:
    """The shares of 4-mers in the intron before, the exon and the intron after."""

    def shares(codes: dna.Codes) -> np.ndarray:
        words = np.convolve(codes % N, 4 ** np.arange(4), "valid")
        return np.bincount(words, minlength=256) / np.sqrt(len(codes))

    edges = [flanked.INTRON, -flanked.INTRON]
    return np.array([np.concatenate([*map(shares, np.split(x, edges))]) for x in data.codes], "f")


def _finished(
    job: TrainingJob, parts: Parts, design: ExonClassConfig, files: dict[str, bytes], method: Method
) -> Trained:
    simple = LogisticRegression(C=0.1, class_weight="balanced", max_iter=300)
    simple.fit(_words(parts.train), _classes(parts.train, design.labels))
    line = np.column_stack([simple.coef_, simple.intercept_]).astype(np.float32)
    baseline = {"line": np.vstack([0 * line, line]) if len(line) == 1 else line}
    marks = parts.train.mark.tolist()
    files |= {BASELINE: save(baseline)} | seen_file(seen_by(job.base).union(marks))
    report = _report(job.name, parts.words, method, baseline, parts.test, design.labels)
    return Trained(files, design.model_dump(), report)


def measure(y: np.ndarray, logits: Floats, labels: Sequence[str]) -> dict[str, float]:
    """`auc_NAME` sets that class against the first, on their rows alone; `auc` is the mean."""
    aucs = {}
    for index, label in enumerate(labels[1:], 1):
        if len(set(y[rows := (y == 0) | (y == index)])) == 2:
            aucs[f"auc_{label}"] = roc_auc_score(y[rows], (logits[:, index] - logits[:, 0])[rows])
    found = {
        "macro_f1": f1_score(y, logits.argmax(1), average="macro"),
        "accuracy": np.mean(y == logits.argmax(1)),
        **({"auc": np.mean(list(aucs.values())), **aucs} if aucs else {}),
    }
    return {name: round(float(value), 4) for name, value in found.items()}


def _report(
    model: str,
    words: str,
    method: Method,
    baseline: Mapping[str, Floats],
    test: Labelled,
    labels: Sequence[str],
) -> Report:
    y, line = _classes(test, labels), baseline["line"]
    return Report(
        model=model,
        split=words,
        metrics=measure(y, method(test.sequences), labels),
        baseline=measure(y, _words(test) @ line[:, :-1].T + line[:, -1], labels),
        baseline_method="logistic regression on the 4-mers of the exon and of each flank",
        headline="macro_f1",
    )
