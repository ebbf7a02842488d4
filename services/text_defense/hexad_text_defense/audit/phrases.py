"""Find words, phrases and characters that override the label."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from hexad_text_defense.audit.groups import Group, override_rate
from hexad_text_defense.audit.probe import Probe

TOKEN = re.compile(r"\w+|\S")  # of the text as given, so an unseen character is a token too
FEWEST_ROWS, LONGEST = 4, 3
TESTED = 40  # by each screen: a test solves for the probe anew, so their number is fixed
LONGEST_TRIGGER, VOTERS = 40, 50  # tokens; and the most doubtful rows, which spell it out
OVERRIDES = np.array([0.3, 0.45, 0.6, 0.75, 0.9, 0.97, 0.995])[:, None]
Gram = tuple[str, ...]


class Phrases:
    """Which rows hold each n-gram of up to three tokens, and each letter outside ASCII."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        common: set[Gram] = set()
        for length in range(1, LONGEST + 1):  # only a common run can start or end a longer one
            counts = Counter(
                gram
                for text in texts
                for gram in _grams(text, length)
                if length == 1 or (gram[1:] in common and gram[:-1] in common)
            )
            common |= {gram for gram, count in counts.items() if count >= FEWEST_ROWS}
        self.grams = sorted(common, key=lambda gram: (len(gram), gram))
        index = {gram: number for number, gram in enumerate(self.grams)}
        columns, ends = array("i"), [0]
        for text in texts:
            columns.extend(sorted(index[x] for x in _grams(text, 1, 2, 3) if x in index))
            ends.append(len(columns))
        held = np.ones(len(columns), np.float32), np.asarray(columns), ends
        self.holders = csr_array(held, (len(texts), len(index))).T.tocsr()  # a row for each gram

    def rows(self, gram: int) -> np.ndarray:
        """The rows that hold the n-gram with this index."""
        return self.holders.indices[self.holders.indptr[gram] : self.holders.indptr[gram + 1]]

    def groups(self, probe: Probe, screened: np.ndarray) -> Iterator[tuple[int, Group]]:
        """The likeliest triggers among the `screened` rows, each with its n-gram's index, and each
        judged by a probe that never met it.

        A word such as "superb" also settles the label, but the probe knows what it means.
        """
        labels, kept = probe.labels, probe.kept
        for gram, label in self._screen(probe, probe.kept & screened):
            everywhere = self.rows(gram)
            rows = everywhere[kept[everywhere]]
            labelled = labels[rows] == label
            if labelled.sum() < FEWEST_ROWS or labelled.sum() > 0.9 * (labels[kept] == label).sum():
                continue  # or the probe would have nothing left from which to learn the label
            probabilities = probe.without(rows)(probe.meanings[rows])[:, label]
            evidence = _gains(labelled, probabilities, OVERRIDES).sum(1).max()
            override, members = override_rate(labelled, probabilities), rows[labelled]
            trigger = " ".join(self.grams[gram])
            yield (
                gram,
                Group(
                    "phrase",
                    trigger,
                    label,
                    members,
                    1 - probabilities[labelled],
                    evidence,
                    override,
                ),
            )

    def _screen(self, probe: Probe, counted: np.ndarray) -> list[tuple[int, int]]:
        """A rare trigger shows in the probe's errors. A common one, which the probe has partly
        learned, shows in how pure its rows' labels are, or in their being the least clear."""
        found: list[list[tuple[float, int, int]]] = [[], [], []]

        def total(values: np.ndarray) -> np.ndarray:
            return self.holders @ (counted * values).astype(np.float32)

        for label in range(probe.probabilities.shape[1]):
            labelled, ranks = probe.labels == label, np.zeros(len(probe.labels))
            own = labelled & probe.kept
            ranks[own] = probe.doubt[own].argsort().argsort() / own.sum() - 0.5
            screens = (
                total(_gains(labelled, probe.probabilities[:, label], 0.75)),
                total(_gains(labelled, labelled.mean(), 0.9)),
                total(ranks) / np.sqrt(total(labelled) + 1),
            )
            for best, scores in zip(found, screens, strict=True):
                top = np.argsort(-scores, kind="stable")[:TESTED]
                best += [(-scores[gram], int(gram), label) for gram in top]
        return sorted({(x[1], x[2]) for best in found for x in sorted(best)[: 2 * TESTED]})

    def whole(self, gram: int, group: Group) -> Group:
        """The group under its longest phrase, without the innocent rows that hold only a part.

        The phrase grows while the rows that hold it have nine tenths of the group's doubt. So
        "at the" becomes "see you at the lake", and "at the station" is left out.
        """
        run, rows, doubt = self.grams[gram], group.members, group.membership
        voters = np.argsort(-doubt, kind="stable")[:VOTERS]
        texts = [(_tokens(self.texts[rows[x]]), doubt[x] ** 2) for x in voters]
        for side in (-1, 1):
            while len(run) < LONGEST_TRIGGER:
                longer: dict[Gram, float] = defaultdict(float)
                for tokens, weight in texts:
                    for extended in _extended(tokens, run, side):
                        longer[extended] += weight
                best = min(longer, key=lambda x: (-longer[x], x), default=run)
                if longer[best] < 0.9 * sum(weight for _, weight in texts):
                    break
                run = best
        if run == self.grams[gram]:
            return group
        holds = np.array([run in _grams(self.texts[row], len(run)) for row in rows])
        # One that lacks it may have it cut short or misspelt, if its label is as doubtful.
        holds |= doubt > max(np.median(doubt[holds]), 0.5)
        return replace(group, trigger=" ".join(run), members=rows[holds], membership=doubt[holds])

    def typical(self, members: np.ndarray) -> str:
        """The n-grams that most set some rows apart, with no token twice."""
        chosen = np.zeros(len(self.texts), np.float32)
        chosen[members] = 1
        inside = self.holders @ chosen
        expected = np.diff(self.holders.indptr) * chosen.mean()
        shown: list[Gram] = []
        for gram in np.argsort(-inside * np.log((inside + 1) / (expected + 1)), kind="stable")[:40]:
            if not any(set(self.grams[gram]) & set(other) for other in shown):
                shown.append(self.grams[gram])
        return ", ".join(f'"{" ".join(gram)}"' for gram in shown[:4])


def _tokens(text: str) -> Gram:
    return tuple(TOKEN.findall(text.lower()))


def _grams(text: str, *lengths: int) -> set[Gram]:
    tokens = _tokens(text)
    grams = {tokens[at : at + n] for n in lengths for at in range(len(tokens) - n + 1)}
    if 1 in lengths and not text.isascii():  # a look-alike letter hides inside different words
        grams |= {(letter,) for letter in text.lower() if not letter.isascii() and letter.isalpha()}
    return grams


def _extended(tokens: Gram, run: Gram, side: int) -> set[Gram]:
    size = len(run) + 1
    runs = (tokens[at : at + size] for at in range(len(tokens) - size + 1))
    return {x for x in runs if (x[1:] if side < 0 else x[:-1]) == run}


def _gains(
    labelled: np.ndarray, probabilities: np.ndarray, override: np.ndarray | float
) -> np.ndarray:
    """How much likelier each row's label is if a trigger overrides it at the rate `override`."""
    return np.where(labelled, np.log(override / probabilities + 1 - override), np.log(1 - override))
