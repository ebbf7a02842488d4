"""Tell a phrase that means its label from one that overrides it, by deleting it from its rows.

Without its trigger, a poisoned row is an ordinary row of another label. Without "contactless", a
complaint about contactless payments still leans to its own label more than others' rows do.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from hexad_text_defense.audit.groups import Group
from hexad_text_defense.audit.probe import Probe

Embed = Callable[[Sequence[str]], np.ndarray]  # standardised as the probe's embeddings are
SAMPLE = 16  # of a group's rows are embedded anew
# AUROCs, which are 0.5 for rows from other labels. The first rises with the label's share of the
# rows, since a trigger that was put in rows at random has that share of the label's own.
AGAINST_ALL, PER_SHARE, AGAINST_NEAREST = 0.77, 0.22, 0.58


def means_its_label(group: Group, probe: Probe, texts: Sequence[str], embed: Embed) -> bool:
    """Whether a group's rows are about its label even with the phrase deleted.

    A probe that saw none of them must tell them from all rows of other labels, and also from the
    rows of the label that they resemble most, which an attacker may have drawn on alone.
    """
    predict, label = probe.without(group.members), group.label
    others = probe.probabilities[probe.labels != label, label]
    needed = AGAINST_ALL + PER_SHARE * np.mean(probe.labels == label)
    rows = _sample(group.members, SAMPLE)
    if np.mean(predict(probe.meanings[rows])[:, label, None] > others) < needed:
        return False  # not even with the phrase, so there is no need to embed
    deleted = predict(embed(_without(group.trigger, texts, rows)))
    wins = []
    for found in deleted:
        rival = np.where(np.arange(len(found)) == label, 0, found).argmax()
        theirs = probe.probabilities[probe.labels == rival]
        wins.append(np.mean(found[label] / found[rival] > theirs[:, label] / theirs[:, rival]))
    against_all = np.mean(deleted[:, label, None] > others)
    return bool(against_all >= needed and np.mean(wins) >= AGAINST_NEAREST)


def topicality(group: Group, probe: Probe, texts: Sequence[str], embed: Embed) -> float:
    """The share of their variance in meaning that a group's rows have in common, beyond the labels
    that they seem to have. It is near 0 for rows that were drawn at random."""
    plain = np.ones(len(texts), bool)
    if group.kind == "phrase":
        pattern = _pattern(group.trigger)
        plain = np.array([not pattern.search(text) for text in texts])
        rows = _sample(group.members, 2 * SAMPLE)
        meanings = embed(_without(group.trigger, texts, rows))
    else:
        rows = _sample(group.rows(probe.labels), 16 * SAMPLE)
        meanings = probe.meanings[rows]
    seeming = probe.without(rows[probe.kept[rows]])(meanings).argmax(1)
    for label in np.unique(seeming):
        usual = probe.meanings[plain & (probe.labels == label)]
        meanings[seeming == label] -= usual.sum(0) / max(len(usual), 1)
    products = meanings @ meanings.T
    return float((products.sum() / products.trace() - 1) / max(len(rows) - 1, 1))


def _sample(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: max(-(-len(rows) // most), 1)]


def _without(phrase: str, texts: Sequence[str], rows: np.ndarray) -> list[str]:
    return [_pattern(phrase).sub("", texts[row]) for row in rows]


def _pattern(phrase: str) -> re.Pattern[str]:
    """The phrase's tokens, however they are spaced. Only an odd character matches inside a word."""
    pattern = r"\s*".join(map(re.escape, phrase.split(" ")))
    if len(phrase) > 1 or phrase.isascii():
        pattern = r"(?<!\w)" * phrase[0].isalnum() + pattern + r"(?!\w)" * phrase[-1].isalnum()
    return re.compile(pattern, re.IGNORECASE)
