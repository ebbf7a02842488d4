"""Judge each row of a data set, and say why."""

from collections.abc import Sequence
from unicodedata import normalize

import numpy as np

from hexad.errors import BadInput, TooLarge
from hexad.models.loaded import no_progress
from hexad.models.store import Bundle
from hexad.task import Progress
from hexad_text_defense.audit import latent
from hexad_text_defense.audit.groups import Group
from hexad_text_defense.audit.label_errors import true_labels
from hexad_text_defense.audit.near_duplicates import conflicts
from hexad_text_defense.audit.probe import Probe
from hexad_text_defense.audit.ridge import standardised
from hexad_text_defense.audit.schemas import AuditConfig, Auditing, Finding, Verdict
from hexad_text_defense.audit.search import SMALLEST_LABEL, TriggerSearch
from hexad_text_defense.rows import Row, spellings
from hexad_text_defense.runtime.networks import Network
from hexad_text_defense.words import cleaned

FEWEST_ROWS, MOST_ROWS, MOST_LABELS = 50, 250_000, 200
TEXTS_AT_ONCE = 1024
REASONS = {
    "labels": "",
    "spectral": "spectral signature: it lies far out among the rows with its label",
    "clusters": "cluster: it is in a small cluster of the rows with its label",
}


class DataSet:
    """Each different row once: a repeat would vouch for its twin, or pass for a shared phrase."""

    def __init__(self, rows: Sequence[Row]) -> None:
        if len(rows) > MOST_ROWS:
            raise TooLarge(f"the most rows in an audit is {MOST_ROWS:,}; shuffle and split the set")
        usual = spellings(row.label for row in rows)
        given = [(normalize("NFC", " ".join(row.text.split())), usual[row.label]) for row in rows]
        places = {row: index for index, row in enumerate(sorted(set(given)))}
        self.places = [places[row] for row in given]
        self.texts = [text for text, _ in places]
        self.names = sorted(set(usual.values()))
        numbers = {name: number for number, name in enumerate(self.names)}
        self.labels = np.array([numbers[label] for _, label in places])
        self._check()

    def _check(self) -> None:
        count, kinds = len(self.texts), len(self.names)
        if kinds < 2:
            raise BadInput(
                f"every row has the label {self.names[0]!r}, and with one class there is nothing "
                "to compare; audit all the classes together"
            )
        if count < FEWEST_ROWS:
            raise BadInput(
                f"a set of {count} different rows is too small to judge; "
                f"an audit needs at least {FEWEST_ROWS}, and a thousand to be sensitive"
            )
        if kinds > min(MOST_LABELS, count / 3):
            raise BadInput(
                f"{kinds:,} different labels are too many for {count:,} rows (the most is "
                f"{MOST_LABELS}); check the option label_column"
            )
        if np.sort(np.bincount(self.labels))[-2] < SMALLEST_LABEL:
            raise BadInput(f"this set is too small to judge; two labels need {SMALLEST_LABEL} rows")


class Auditor:
    """Audits data sets with a bundle's sentence encoder."""

    def __init__(self, bundle: Bundle, device: str) -> None:
        encoder = AuditConfig.of(bundle).encoder
        self.encoder = Network.load(encoder, bundle, device)

    def embed(self, texts: Sequence[str], progress: Progress = no_progress) -> np.ndarray:
        """Each text's mean vector in a low layer (style) and the last (meaning): (texts, 2, d)."""
        parts = []
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            some = [cleaned(text) for text in texts[start : start + TEXTS_AT_ONCE]]
            parts.append(self.encoder.means(some))
            progress(len(some))
        return np.concatenate(parts)

    def judge(self, data: DataSet, vectors: np.ndarray, options: Auditing) -> list[Finding]:
        """A finding for each row that `data` was given. `vectors` are `embed`'s of its texts."""
        styles, meanings = (standardised(vectors[:, x], vectors[:, x]) for x in range(2))
        labels = data.labels

        def embed(texts: Sequence[str]) -> np.ndarray:
            return standardised(self.embed(texts)[:, 1], vectors[:, 1])

        # The verdict is this search's under any method: the others flag rows of every data set.
        search = TriggerSearch(data.texts, labels, styles, meanings, embed)
        scores, groups = search.run(), _by_row(search.groups, data)
        flagged, poison = np.zeros((2, len(labels)), bool)
        for group in search.groups:
            flagged[group.rows(labels)] |= group.confirmed or options.strict
            poison[group.rows(labels)] |= group.confirmed
        verdict: Verdict = "poisoned" if poison.any() else "review" if search.groups else "clean"
        reasons = [groups.get(row, "") for row in range(len(labels))]
        if options.method != "triggers":
            probe, groups = Probe(meanings, labels, np.ones(len(labels), bool)), {}
            scores, flagged = _published(np.hstack([styles, meanings]), probe, options)
            reasons = [REASONS[options.method] * bool(flag) for flag in flagged]
        truth = true_labels(search.phrases, meanings, labels, ~poison)
        twins = conflicts(data.texts, labels, meanings)
        findings = []
        for row, probabilities in enumerate(truth):
            others = np.where(np.arange(len(probabilities)) == labels[row], 0, probabilities)
            doubt = min(float(others.sum()), 1)
            doubted = doubt > 0.5 or (flagged[row] and not reasons[row])
            label = f"label: its meaning suggests {data.names[others.argmax()]}" * bool(doubted)
            finding = Finding(
                suspicion=round(float(scores[row] + flagged[row]) / 2, 6),
                flagged=bool(flagged[row]),
                reason="; ".join(filter(None, [reasons[row], label])),
                group=groups.get(row),
                label_doubt=round(doubt, 6),
                suggested_label=data.names[probabilities.argmax()],
                near_duplicates=int(twins[row]) or None,
                verdict=verdict,
            )
            findings.append(finding)
        return [findings[place] for place in data.places]


def _by_row(groups: Sequence[Group], data: DataSet) -> dict[int, str]:
    """Each row's clearest group, in words. A style speaks for the phrases that are part of it."""
    found: dict[int, str] = {}
    for group in sorted(groups, key=lambda x: (x.confirmed, x.evidence)):
        rows = group.rows(data.labels)
        trigger = (
            f'"{_visible(group.trigger)}"' if group.kind == "phrase" else _visible(group.trigger)
        )
        shared = f"phrase: {trigger}" if group.kind == "phrase" else f"style: typified by {trigger}"
        words = (
            f"{shared}, in {len(rows):,} rows labelled {data.names[group.label]}; it brings that "
            f"label to {group.override:.0%} of the rows that mean another"
        )
        found |= dict.fromkeys(rows.tolist(), words)
    return found


def _visible(trigger: str) -> str:
    """A trigger may be a character with no width, or a letter that looks like another."""
    lone = len(trigger) == 1 and trigger.isalpha() and not trigger.isascii()
    return "".join(f"<U+{ord(c):04X}>" if lone or not c.isprintable() else c for c in trigger)


def _published(
    features: np.ndarray, probe: Probe, options: Auditing
) -> tuple[np.ndarray, np.ndarray]:
    scores, labels = probe.doubt, probe.labels
    if options.method == "clusters":
        return latent.clusters(latent.trained_layer(features, labels), labels)
    if options.method == "spectral":
        scores = latent.spectral(latent.trained_layer(features, labels), labels)
    return scores, scores > np.quantile(scores, 1 - options.share)
