"""Score a classifier with and without its defence, on clean and on perturbed text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from hexad.errors import BadInput
from hexad.models.loaded import no_progress
from hexad.models.store import Bundle, Report
from hexad.progress import Meter
from hexad_text_defense.classify.purifier import seeded
from hexad_text_defense.classify.schemas import Classified, Classifying, Voting
from hexad_text_defense.classify.task import TextClassify
from hexad_text_defense.rows import Columns, Passage
from hexad_training.text_defense import data
from hexad_training.text_defense.data import Example
from hexad_training.text_defense.perturbing import Perturber
from hexad_training.text_defense.robustness import Attacking, under_attack

AT_ONCE = 64
BASELINE = "the commonest label; the rows named bare_ are the classifier without its defence"


class Evaluation(Voting, Attacking, Columns):
    """The options of `hexad evaluate` for a classifier."""

    labels: str | None = Field(
        None, description="for a hub name or a folder: names for its outputs, with commas"
    )


def report(
    bundle: Bundle, name: str, split: str, test: Sequence[Example], options: Evaluation, device: str
) -> Report:
    """Accuracy on the `test` rows and on perturbed ones; or their certificates; or accuracy
    under the searching attack. `name` and `split` go into the report."""
    if options.attack and options.certify:
        raise BadInput("an attack and a certificate are measured apart; give one of the two")
    task = TextClassify()
    task.load(bundle, device)
    numbers = data.numbering(test, task.labels)
    asked = Classifying.parse(options.model_dump(include=set(Voting.model_fields)))
    # An original counts once, however many attacks it comes with.
    originals = {x.group: (x.text, numbers[x.label]) for x in test if x.text and x.perturbed}
    plain = [(x.text, numbers[x.label]) for x in test if x.text and not x.perturbed]
    sets = {"accuracy": plain or list(originals.values())}
    if options.attack:
        if not sets["accuracy"]:
            raise BadInput("an attack starts from clean texts, and these pairs have no originals")
        scores, truth, how = under_attack(task, sets["accuracy"], asked, options)
        return Report(
            model=name,
            split=f"{split}; {how}",
            metrics=scores,
            baseline=dict.fromkeys(scores, np.bincount(truth).max() / len(truth)),
            baseline_method=BASELINE,
            headline="accuracy",
        )
    if not options.certify:
        if not any(x.perturbed for x in test):
            test = _attacked(bundle, task, test, numbers, options.seed)
            split += "; perturbed by Hexad's own typos and swaps"
        sets["perturbed_accuracy"] = [(x.perturbed, numbers[x.label]) for x in test if x.perturbed]
    metrics: dict[str, float] = {}
    baseline: dict[str, float] = {}
    for key, rows in sets.items():
        if rows:
            texts, truth = [text for text, _ in rows], np.array([label for _, label in rows])
            results, bare = _scored(task, texts, asked, key)
            right = np.array([task.labels.index(x.label) for x in results]) == truth
            metrics |= {key: right.mean(), f"bare_{key}": (bare == truth).mean()}
            commonest = max(Counter(truth).values()) / len(truth)
            baseline |= {key: commonest, f"bare_{key}": commonest}
            if options.certify:
                radii = right * np.array([x.certified_radius or 0 for x in results])
                certified = np.array([x.certified_radius is not None for x in results])
                found: dict[str, Any] = {
                    "median_radius": np.median(radii),
                    "mean_radius": radii.mean(),
                    "abstained": 1 - certified.mean(),
                    "certified_accuracy": right[certified].sum() / max(certified.sum(), 1),
                }
                metrics |= found
                baseline |= dict.fromkeys(found, 0) | {"certified_accuracy": commonest}
    if not metrics:
        raise BadInput(
            "certificates are measured on clean texts, and these pairs have no originals"
        )
    return Report(
        model=name,
        split=split,
        metrics=metrics,
        baseline=baseline,
        baseline_method=BASELINE,
        headline=next(iter(metrics)),
    )


def _attacked(
    bundle: Bundle, task: TextClassify, test: Sequence[Example], numbers: dict[str, int], seed: int
) -> list[Example]:
    perturb = Perturber.of(task.purifier.config.filler, bundle, task.purifier.lexicon)
    return [
        replace(x, perturbed=perturb(x.text, numbers[x.label], seeded(seed, x.text)))
        for x in test
        if x.text
    ]


def _scored(
    task: TextClassify, texts: Sequence[str], options: Classifying, label: str
) -> tuple[list[Classified], np.ndarray]:
    results, bare = [], []
    with Meter(label, "texts", len(texts)) as meter:
        for start in range(0, len(texts), AT_ONCE):
            some = texts[start : start + AT_ONCE]
            results += task.predict([Passage(text=text) for text in some], options, no_progress)
            bare.append(task.purifier.classify(some).argmax(1))
            meter(len(some))
    return results, np.concatenate(bare)
