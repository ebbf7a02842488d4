"""Fit the calibrator and the trees to measured variants, and cross-validate them by gene."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.model_selection import GroupKFold
from torch import Tensor, nn
from torch.nn import functional as F

from hexad.progress import Meter
from hexad.runtime import torch_graph
from hexad_splice.dna import Floats, Ints
from hexad_splice.scanner.chain import Doubles
from hexad_splice.variants.alleles import Bools
from hexad_splice.variants.config import CHANGE_FEATURES
from hexad_splice.variants.effects import (
    Sites,
    blended,
    compare_alleles,
    site_logits,
    variant_features,
    with_scores,
)
from hexad_splice.variants.exon_scorer import ExonScorer
from hexad_splice.variants.networks import Calibrator
from hexad_splice.variants.trees import DEPTH, Trees
from hexad_training.common.trainer import Trainer
from hexad_training.splice.variants.measured import Assay

FOLDS, STEPS, CHUNK = 5, 120, 128
CROWDED = 50  # variants of one gene, beyond which each counts for less
MOST_OF_AN_EXON, HARMLESS_SHARE = 1_000, 0.25  # of a minigene's variants, to save time
LEADING = 3  # sites of each variant
EASY, SPARSE = 0.015, 5
# Weights, where a patient's disrupting variant has 1. They set how many are flagged at 0.2.
HARMLESS, SIMULATED, MINIGENE = 2.3, 0.04, 0.5
DECAY, DRIFT = 5e-3, 2e-3
TREE_COUNT, TREE_RATE = 250, 0.04
TREE_MINIGENE = 0.15  # lower, as the trees have only a flag to tell a minigene by
FEWEST_FOR_TREES = 500  # patients' variants


class Cases(NamedTuple):
    """Measured variants as columns, and their sites. `sites.pair` is a variant's row."""

    effect: Doubles
    weight: Doubles
    gene: np.ndarray
    key: np.ndarray  # "" unless its effect is a patient's, from a VCF
    minigene: Ints  # which assay from 1, or 0 for none
    annotated: Bools  # a variant in its own gene is a case with the annotation, and one without
    sites: Sites
    features: Floats


def cases_of(scorer: ExonScorer, assays: Sequence[Assay], random: np.random.Generator) -> Cases:
    """Scores every variant's sites with all but the calibrator."""
    rows, pairs = [], []
    for number, (_, variants, is_minigene) in enumerate(assays, 1):
        sizes = Counter(x.gene for x in variants)
        for x in variants:
            weight, share = min(CROWDED / sizes[x.gene], 1) ** 0.5, 1.0
            if is_minigene:
                share = min(MOST_OF_AN_EXON / sizes[x.gene], 1 if x.effect else HARMLESS_SHARE)
            if random.random() < share:
                for pair in [x.pair] if is_minigene else [x.pair, x.pair._replace(exons=None)]:
                    key, annotated = "" if is_minigene else x.key, pair.exons is not None
                    own = weight / share * (1 if annotated else 0.5)
                    rows.append((x.effect, own, x.gene, key, number * is_minigene, annotated))
                    pairs.append(pair)
    parts = []
    with Meter("measured variants", "variants", len(pairs)) as meter:
        for at in range(0, len(pairs), CHUNK):
            chunk = pairs[at : at + CHUNK]
            calls = scorer.scanner.scan([(pair.ref, "+") for pair in chunk])
            sites, features = compare_alleles(scorer, chunk, calls)
            parts.append((*sites._replace(pair=sites.pair + at), features))
            meter(len(chunk))
    *columns, features = map(np.concatenate, zip(*parts, strict=True))
    effect, weight, gene, keys, minigene, is_annotated = map(np.array, zip(*rows, strict=True))
    return Cases(effect, weight, gene, keys, minigene, is_annotated, Sites(*columns), features)


def _weights(cases: Cases, minigene: float) -> Doubles:
    kinds = [cases.minigene > 0, cases.key == "", cases.effect == 0]
    weights = cases.weight * np.select(kinds, [minigene, SIMULATED, HARMLESS], 1)
    # Most harmless variants change next to nothing, and a sample of those stands for them all.
    deltas = cases.sites.largest(np.abs(cases.sites.change), len(weights))
    is_easy = (cases.effect == 0) & (deltas < EASY)
    return weights * np.where(is_easy, SPARSE * (np.arange(len(weights)) % SPARSE == 0), 1)


def fit_calibrator(
    trainer: Trainer, stage: str, cases: Cases, chosen: Bools, effort: float
) -> Calibrator:
    """Makes the largest change among a variant's sites the probability that it disrupts."""
    torch.manual_seed(trainer.seed)
    network = Calibrator()
    weights = chosen * _weights(cases, MINIGENE)
    kept, rows = np.flatnonzero(weights), _leading_sites(cases)
    rows = rows[weights[cases.sites.pair[rows]] > 0]
    logits, features = (trainer.tensor(x[rows]) for x in (site_logits(cases.sites), cases.features))
    exists = trainer.tensor(cases.sites.usage[rows] > 0)
    pair = trainer.tensor(np.searchsorted(kept, cases.sites.pair[rows]))
    minigene = trainer.tensor(cases.minigene[kept])
    effect, weight = (
        trainer.tensor(x[kept]).float() for x in (cases.effect, weights / weights.sum())
    )
    # Each minigene assay has a slope and a shift of its own, on the log odds of the delta.
    links = nn.Parameter(torch.zeros(int(cases.minigene.max()) + 1, 2))

    def loss(*_: object) -> Tensor:
        found = network.members(logits, features)
        ref, alt = (found.sigmoid() * exists).unbind(2)
        changes, deltas = (alt - ref).abs(), ref.new_zeros(len(ref), len(effect))
        deltas = deltas.scatter_reduce(1, pair.expand_as(changes), changes, "amax")
        slope, shift = (links[minigene] * (minigene > 0)[:, None]).T
        odds = (0.002 + 0.99 * deltas).logit() * slope.exp() + shift
        errors = F.binary_cross_entropy_with_logits(odds, effect.expand_as(odds), reduction="none")
        drift = (found[..., 0] - logits[:, 0]).square().mean()
        size = sum(x.square().sum() for x in network.parameters()) / network.MEMBERS
        return (errors * weight).sum(1).mean() + DRIFT * drift + DECAY * size

    network.to(trainer.device)
    trainer.fit(
        stage, nn.ParameterList([*network.parameters(), links]), loss, int(STEPS * effort) + 1, 0.03
    )
    return network.eval()


def _leading_sites(cases: Cases) -> Ints:
    """The rows of each variant's few sites that could come to have its largest change."""
    sites, signals = cases.sites, np.abs(cases.features[:, 1 - CHANGE_FEATURES :]).sum(1)
    change = (np.abs(np.diff(site_logits(sites)))[:, 0] + signals / 20) * np.sqrt(
        sites.usage.max(1)
    )
    order = np.lexsort((-change, sites.pair))
    place = np.arange(len(order)) - np.searchsorted(sites.pair[order], sites.pair[order])
    rows: Ints = order[(place < LEADING) & (change[order] > 0.004)]
    return rows


def fit_trees(cases: Cases, chosen: Bools, seed: int) -> Trees | None:
    """None where the patients' variants are too few to learn a variant's probability from."""
    if ((cases.key != "") & cases.annotated).sum() < FEWEST_FOR_TREES:
        return None
    features = variant_features(cases.sites, cases.features, len(chosen))
    weights = chosen * _weights(cases, TREE_MINIGENE)
    rows = weights > 0
    model = GradientBoostingClassifier(
        n_estimators=TREE_COUNT,
        learning_rate=TREE_RATE,
        max_depth=DEPTH,
        min_samples_leaf=25,
        subsample=0.6,
        max_features=0.08,
        init="zero",
        random_state=seed,
    )
    inputs = np.column_stack([features, cases.minigene > 0])
    return patient_trees(model.fit(inputs[rows], cases.effect[rows] > 0.5, weights[rows]))


def patient_trees(model: GradientBoostingClassifier) -> Trees:
    """Its trees as they are where the last feature, which marks a minigene, is 0."""
    trees = [estimator.tree_ for estimator in model.estimators_[:, 0]]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    parts = []
    for root, tree in zip(roots, trees, strict=True):
        is_leaf, is_flag = tree.children_left < 0, tree.feature == model.n_features_in_ - 1
        right = np.where(is_flag, tree.children_left, tree.children_right)
        children = np.where(is_leaf, np.arange(tree.node_count), [tree.children_left, right])
        feature = np.where(is_leaf | is_flag, 0, tree.feature)
        value = model.learning_rate * tree.value[:, 0, 0]
        parts.append((root + children.T, feature, tree.threshold, value))
    return Trees(
        roots, *(np.ascontiguousarray(np.concatenate(x)) for x in zip(*parts, strict=True))
    )


def deltas_of(network: Calibrator, trees: Trees | None, cases: Cases) -> Doubles:
    """Each case's largest change, as `hexad score` gives it."""
    logits = torch_graph(network)(site_logits(cases.sites), cases.features)
    sites, count = with_scores(cases.sites, logits), len(cases.effect)
    if trees:
        sites = blended(sites, trees(variant_features(cases.sites, cases.features, count)))
    return sites.largest(np.abs(sites.change), count)


def cross_validated(trainer: Trainer, cases: Cases, effort: float) -> Doubles:
    """Each case's delta from a calibrator and trees that learnt from no variant of its gene."""
    folds, deltas = np.zeros(len(cases.effect), int), np.zeros(len(cases.effect))
    fold_of: dict[str, int] = {}
    # Patients' genes are dealt out first, so that the largest do not share a fold.
    for genes in (cases.gene[cases.key != ""], cases.gene):
        if (count := min(len(set(genes)), FOLDS)) > 1:
            for fold, (_, held) in enumerate(GroupKFold(count).split(genes, groups=genes)):
                fold_of = dict.fromkeys(genes[held].tolist(), fold) | fold_of
    folds[:] = [fold_of[gene] for gene in cases.gene.tolist()]
    for fold in np.unique(folds).tolist():
        network = fit_calibrator(trainer, f"calibrator-{fold + 1}", cases, folds != fold, effort)
        trees = fit_trees(cases, folds != fold, trainer.seed)
        deltas[folds == fold] = deltas_of(network, trees, cases)[folds == fold]
    return deltas
