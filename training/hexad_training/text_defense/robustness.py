"""Accuracy under attacks that search, for a classifier with and without its defence."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import orjson
from pydantic import Field
from scipy.stats import binomtest

from hexad.errors import BadInput
from hexad.files import staged
from hexad.models.loaded import no_progress
from hexad.progress import Meter
from hexad.schema import Options
from hexad_text_defense.classify.purifier import seeded
from hexad_text_defense.classify.schemas import Classifying
from hexad_text_defense.classify.task import TextClassify
from hexad_text_defense.rows import Passage
from hexad_text_defense.words import cleaned
from hexad_training.text_defense.search_attack import Search, Victim, typos
from hexad_training.text_defense.synonyms import Synonyms


class Attacking(Options):
    """The options of the searching attack."""

    attack: Literal["search"] | None = Field(None, description="attack the model by querying it")
    queries: int = Field(200, ge=2, description="the most for one text and one kind of attack")
    changed: float = Field(0.2, gt=0, le=1, description="the largest share of words to change")
    texts: int = Field(100, ge=1, description="the most to attack, drawn at random")
    save: str = Field("attacks.jsonl", description="the file for the texts that broke it")


def under_attack(
    task: TextClassify, rows: Sequence[tuple[str, int]], asked: Classifying, options: Attacking
) -> tuple[dict[str, float], np.ndarray, str]:
    """Attack a sample of `rows` (text, label index), and save the texts that broke a classifier.

    Returns the accuracies, the sample's labels, and the budget and the uncertainty in words.
    A text that was wrong before the attack counts as wrong.
    """
    if not options.save.endswith(".jsonl"):
        raise BadInput("option save: the texts are saved as JSON Lines; end the name in .jsonl")
    chosen = np.random.default_rng(asked.seed).permutation(len(rows))[: options.texts]
    kinds: dict[str, Any] = {"deepwordbug": typos, "textfooler": Synonyms()}
    right: dict[str, list[bool]] = {}
    broken = 0
    with (
        staged(Path(options.save).expanduser()) as draft,
        draft.open("wb") as saved,
        Meter("attack", "texts", len(chosen)) as meter,
    ):
        for text, label in (rows[index] for index in chosen):
            for prefix, victim in (("", _defended(task, asked)), ("bare_", _bare(task))):
                search = Search(victim, text, label, options.queries, options.changed)
                held = {"": search.predicted == label}
                for kind, substitutes in kinds.items():
                    outcome = search.run(substitutes, seeded(asked.seed, text))
                    held[f"{kind}_"] = outcome.predicted == label
                    if held[""] and outcome.predicted != label:
                        pair = {
                            "original": text,
                            "perturbed": outcome.text,
                            "label": task.labels[label],
                            "predicted": task.labels[outcome.predicted],
                            "attack": kind,
                            "victim": "bare" if prefix else "defended",
                            "queries": outcome.queries,
                            "changed_words": outcome.changed,
                        }
                        saved.write(orjson.dumps(pair) + b"\n")
                        broken += 1
                for key, value in (held | {"attacked_": all(held.values())}).items():
                    right.setdefault(f"{prefix}{key}accuracy", []).append(value)
            meter()
    low, high = binomtest(sum(right["attacked_accuracy"]), len(chosen)).proportion_ci()
    how = (
        f"{len(chosen):,} of them attacked, with at most {options.queries:,} queries and "
        f"{options.changed:.0%} of the words changed for each kind; attacked_accuracy withstood "
        f"both kinds (95% interval {low:.2f} to {high:.2f}); the {broken:,} texts that broke a "
        f"classifier are in {options.save}"
    )
    keys = sorted(right, key=lambda key: key.removeprefix("bare_"))
    accuracies = {key: float(np.mean(right[key])) for key in keys}
    return accuracies, np.array([rows[index][1] for index in chosen]), how


def _defended(task: TextClassify, options: Classifying) -> Victim:
    """The task itself, with one seed: an attacker who finds a text can use it again."""

    def ask(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        results = task.predict([Passage(text=text) for text in texts], options, no_progress)
        labels = [task.labels.index(result.label) for result in results]
        return np.array(labels), np.array([[*result.scores.values()] for result in results])

    return ask


def _bare(task: TextClassify) -> Victim:
    def ask(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        scores = task.purifier.classify([*map(cleaned, texts)])
        return scores.argmax(1), scores

    return ask
