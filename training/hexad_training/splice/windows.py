"""The `splice-window` recipe."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load, save
from torch import Tensor, nn
from torch.nn import functional as F

from hexad.files import Source
from hexad.models.store import Bundle, Report
from hexad.recipe import Recipe, Trained, TrainingJob
from hexad.runtime import cores, load_weights, onnx_graph
from hexad_splice.scanner.scan import load_scanner
from hexad_splice.window.candidate import resized
from hexad_splice.window.config import SPAN
from hexad_splice.window.networks import StackNetworks
from hexad_splice.window.stack import Stack, network_inputs
from hexad_splice.window.task import DESIGN, load_method
from hexad_training.common.export import export
from hexad_training.common.trainer import Trainer
from hexad_training.splice import window_data
from hexad_training.splice.data import INDEX_SUFFIXES
from hexad_training.splice.labelled import (
    SPARE,
    Labelled,
    Parts,
    Scoring,
    Tuning,
    divide,
    to_score,
)
from hexad_training.splice.scanners import OnScanner, foundation
from hexad_training.splice.splits import seen_by, seen_file
from hexad_training.splice.window_data import BASELINE, SITE, Batches, load_windows

BATCH = 128
USUAL_MIX = (0.65, 0.2, 1.3)  # where the fit starts, and stays if the tuning rows are few


class WindowScoring(Scoring):
    """The options for evaluating a window classifier."""

    species: bool = False


class WindowTraining(Tuning, OnScanner):
    """The options of the `splice-window` recipe."""


class OfWindows(Recipe[Any]):
    """What the recipes of this task share."""

    task = "splice-window"
    evaluate_options = WindowScoring

    def sources(self, data: Sequence[Source], options: Any) -> list[Source]:
        return [source for source in data if source.suffix not in INDEX_SUFFIXES]

    def evaluate(
        self, bundle: Bundle, data: Sequence[Source], options: WindowScoring, device: str
    ) -> Report:
        windows = load_windows(data, options.group, options.species, 0).windows
        test, words = to_score(windows, bundle, options)
        method, baseline = load_method(bundle, device), load(bundle.read(BASELINE))
        return window_data.report(bundle.manifest.name, words, method, baseline, test)


def learnt(parts: Parts, inherited: set[int]) -> dict[str, bytes]:
    """Spare decoys are too many to list; their genes are known by their sites."""
    listed = (x.mark[(x.part != SPARE) | (x.label == SITE)] for x in (parts.train, parts.tune))
    return seen_file(inherited.union(*(marks.tolist() for marks in listed)))


class WindowRecipe(OfWindows):
    """Train a window classifier from labelled windows, or from FASTA with GTF or GFF3."""

    options = WindowTraining

    def train(self, job: TrainingJob, options: WindowTraining) -> Trained:
        data = load_windows(job.data, options.group, options.species, options.seed).windows
        under = foundation(job, options.scanner, "splice-sites-mixed")
        scanner = load_scanner(under.bundle, "cpu")
        # Where the scanner has learnt from every gene, its calls could not be put to a test.
        calls = not data.touching(under.seen).all()
        parts = divide(data, options, under.seen if calls else seen_by(job.base))

        torch.manual_seed(options.seed)
        networks, batches = StackNetworks(), Batches(parts.train, SPAN)
        trainer = Trainer(job.checkpoints, job.device, options.seed)
        sites = len(batches.sites)
        if job.base:
            load_weights(job.base, networks)

        def loss(random: np.random.Generator, _: int) -> Tensor:
            bases, labels = batches.draw(random, BATCH)
            inputs: Sequence[np.ndarray] = network_inputs(bases, scanner.tables)
            with trainer.autocast():
                logits = networks.site(*map(trainer.tensor, inputs))
            return F.binary_cross_entropy_with_logits(logits[:, 0], trainer.tensor(labels))

        steps = int(min(max(20 * sites / BATCH, 300), 20_000) * options.effort) + 1
        careful = replace(trainer, pace=trainer.pace_for(sites) if job.base else 1)
        careful.fit("site", networks.site, loss, steps, 4e-3, min(max(4_000 / sites, 0.25), 2))

        example = network_inputs(resized(parts.tune.sequences[:64], SPAN), scanner.tables)
        files = export(networks, {"site": example}, half=True)
        stack = Stack(scanner, onnx_graph(files["site.onnx"], cores()), (1, 0, 0))
        words = parts.words
        if calls:
            stack = replace(stack, mix=_fit_mix(trainer, stack, parts.tune))
        else:
            words += "; the scanner had learnt from all these genes, so only its tables are used"
        baseline = window_data.fit_baseline(parts.train)
        files |= under.files | learnt(parts, under.seen) | {BASELINE: save(baseline)}
        report = window_data.report(job.name, words, stack, baseline, parts.test)
        config = {"design": DESIGN, "mix": stack.mix, **under.config}
        return Trained(files, config, report, under.data)


def _fit_mix(trainer: Trainer, stack: Stack, tune: Labelled) -> list[float]:
    """On whole and short windows. Both labels of a file weigh the root of its size."""
    windows = [*tune.sequences, *resized(tune.sequences, 140)]
    columns = stack.read(windows)[:, 0], stack.scanned(windows), np.ones(len(windows), np.float32)
    is_site = np.tile(tune.label == SITE, 2)
    files = np.tile(np.unique(tune.file, return_inverse=True)[1], 2)
    cells = 2 * files + is_site
    weights = np.bincount(files)[files] ** 0.5 / np.bincount(cells)[cells]
    inputs, labels, shares = (
        trainer.tensor(x).float() for x in (np.stack(columns, 1), is_site, weights / weights.sum())
    )
    usual = trainer.tensor(np.array(USUAL_MIX, np.float32))
    mix = nn.Parameter(usual.clone())

    def loss(*_: object) -> Tensor:
        error = F.binary_cross_entropy_with_logits(inputs @ mix, labels, shares, reduction="sum")
        return error + 10 * (mix - usual).square().sum() / len(windows)

    trainer.fit("mix", nn.ParameterList([mix]), loss, 200, 0.03)
    return [round(weight, 4) for weight in mix.tolist()]
