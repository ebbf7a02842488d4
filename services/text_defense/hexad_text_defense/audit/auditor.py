"""Judge each row of a data set, and say why."""

from collections.abc import Sequence
from unicodedata import normalize

import numpy as np

from hexad.errors import BadInput, TooLarge
from hexad.models.loaded import no_progress
from hexad.models.store import Bundle
from hexad.task import Progress
from hexad_text_defense.audit import latent
from hexad_text_defense.audit.content import Content
from hexad_text_defense.audit.groups import Group
from hexad_text_defense.audit.ridge import standardised
from hexad_text_defense.audit.schemas import AuditConfig, Auditing, Verdict
from hexad_text_defense.audit.search import SMALLEST_LABEL, Search
from hexad_text_defense.rows import Row, spellings
from hexad_text_defense.runtime.networks import Network
from hexad_text_defense.words import cleaned

FEWEST_ROWS, MOST_ROWS, MOST_LABELS = 50, 250_000, 200
TEXTS_AT_ONCE = 1024
CLEAR = 0.9  # the chance of another label at which a reason mentions it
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
    def __init__(self, bundle: Bundle, device: str) -> None:
        encoder = AuditConfig.of(bundle).encoder
        self.encoder = Network.load(encoder, bundle, device)

    def embed(self, texts: Sequence[str], progress: Progress = no_progress) -> np.ndarray:
        """A style and a meaning for each text."""
        parts = []
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            some = [cleaned(text) for text in texts[start : start + TEXTS_AT_ONCE]]
            parts.append(self.encoder.means(some))
            progress(len(some))
        return np.concatenate(parts)

    def judge(self, data: DataSet, vectors: np.ndarray, options: Auditing) -> list[Verdict]:
        styles, meanings = (standardised(vectors[:, x], vectors[:, x]) for x in range(2))
        labels, groups = data.labels, {}
        if options.method == "triggers":

            def meaning_of(texts: Sequence[str]) -> np.ndarray:
                return standardised(self.embed(texts)[:, 1], vectors[:, 1])

            search = Search(data.texts, labels, styles, meanings, meaning_of)
            scores, content = search.run(), search.content
            groups = _by_row(search.groups, data)
            flagged = np.zeros(len(labels), bool)
            for group in search.groups:
                flagged[group.rows(labels)] |= group.sure or options.strict
            reasons = [groups.get(row, "") for row in range(len(labels))]
        else:
            content = Content(meanings, labels, np.ones(len(labels), bool))
            scores, flagged = _published(np.hstack([styles, meanings]), content, options)
            reasons = [REASONS[options.method] * bool(flag) for flag in flagged]
        verdicts = []
        for row, (chances, doubt) in enumerate(zip(content.chances, content.doubt, strict=True)):
            others = np.where(np.arange(len(chances)) == labels[row], 0, chances)
            doubted = doubt > CLEAR or (flagged[row] and (doubt > 0.5 or not reasons[row]))
            label = f"label: its meaning suggests {data.names[others.argmax()]}" * bool(doubted)
            verdict = Verdict(
                suspicion=round(float(scores[row] + flagged[row]) / 2, 6),
                flagged=bool(flagged[row]),
                reason="; ".join(filter(None, [reasons[row], label])),
                group=groups.get(row),
            )
            verdicts.append(verdict)
        return [verdicts[place] for place in data.places]


def _by_row(groups: Sequence[Group], data: DataSet) -> dict[int, str]:
    """Each row's clearest group, in words. A style speaks for the phrases that are part of it."""
    found: dict[int, str] = {}
    for group in sorted(groups, key=lambda x: (x.sure, x.evidence)):
        rows = group.rows(data.labels)
        mark = f'"{_visible(group.mark)}"' if group.kind == "phrase" else _visible(group.mark)
        shared = f"phrase: {mark}" if group.kind == "phrase" else f"style: typified by {mark}"
        words = (
            f"{shared}, in {len(rows):,} rows labelled {data.names[group.label]}; it brings that "
            f"label to {group.pull:.0%} of the rows that mean another"
        )
        found |= dict.fromkeys(rows.tolist(), words)
    return found


def _visible(mark: str) -> str:
    """A trigger may be a character with no width, or a letter that looks like another."""
    lone = len(mark) == 1 and mark.isalpha() and not mark.isascii()
    return "".join(f"<U+{ord(c):04X}>" if lone or not c.isprintable() else c for c in mark)


def _published(
    features: np.ndarray, content: Content, options: Auditing
) -> tuple[np.ndarray, np.ndarray]:
    scores, labels = content.doubt, content.labels
    if options.method == "clusters":
        return latent.clusters(latent.trained_layer(features, labels), labels)
    if options.method == "spectral":
        scores = latent.spectral(latent.trained_layer(features, labels), labels)
    return scores, scores > np.quantile(scores, 1 - options.share)
