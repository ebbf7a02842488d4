"""Look for backdoors, the clearest first, and set each one's rows aside before looking again."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from hexad_text_defense.audit.content import Content
from hexad_text_defense.audit.groups import Group
from hexad_text_defense.audit.phrases import Phrases
from hexad_text_defense.audit.styles import Styles

# Log likelihood ratios. Chance reaches about 10 among the phrases of a clean set, and about 25
# for a style, whose gate is taught with the labels.
WORD_EVIDENCE, PHRASE_EVIDENCE, STYLE_EVIDENCE = 12, 14, 50
# A phrase whose rows mostly fit their label may be a source's tag, so it needs more: this much,
# and one for each so many rows of a large set.
MILD_EVIDENCE, ROWS_FOR_EACH = 30, 300
CLEAR_PULL = 0.85  # a phrase with less may be part of a style, so it waits until those are known
PHRASE_PULL, STYLE_PULL, LEAST_PULL = 0.75, 0.65, 0.4  # to be sure, and to be reported at all
# The mean chance of another label: in rows that took a trigger at random, and in flipped rows.
MIXED, FLIPPED = 0.33, 0.55
MOST_ROUNDS, MOST_STYLES, LABELS_TRIED = 6, 4, 3
SMALLEST_LABEL = 10  # rows
LONE_FLIPS = 0.003  # the prior chance that a row in no group was given a wrong label


class Search:
    """`meaning_of` embeds further texts as `meanings` were."""

    def __init__(
        self,
        texts: Sequence[str],
        labels: np.ndarray,
        styles: np.ndarray,
        meanings: np.ndarray,
        meaning_of: Callable[[Sequence[str]], np.ndarray],
    ) -> None:
        self.labels, self.meanings, self.meaning_of = labels, meanings, meaning_of
        self.phrases, self.styles = Phrases(texts), Styles(styles, meanings)
        self.content = Content(meanings, labels, np.ones(len(labels), bool))
        self.groups: list[Group] = []
        self.hints = np.zeros(len(labels))  # from phrases with too little evidence to report

    def run(self) -> np.ndarray:
        """Fills `groups`, and returns the chance that each row is poisoned."""
        self._find_styles(rival=self._find_phrases(CLEAR_PULL))
        self._find_phrases(LEAST_PULL)
        innocent = (1 - self.hints) * (1 - LONE_FLIPS / (LONE_FLIPS + 1 - self.content.doubt))
        for group in self.groups:
            trust = max(group.pull, LEAST_PULL)
            if group.kind == "style" and not group.sure:  # it fades out as its evidence does
                trust *= (1 - STYLE_EVIDENCE / group.evidence) ** 2
            innocent[group.members] *= 1 - group.belonging * trust
        return 1 - innocent

    def _set_aside(self, rows: np.ndarray) -> bool:
        """Unless some label would have next to nothing left."""
        kept = self.content.kept.copy()
        kept[rows] = False
        totals = np.bincount(self.labels)
        if (np.bincount(self.labels[kept], minlength=len(totals)) < 0.1 * totals).any():
            return False
        self.content = Content(self.meanings, self.labels, kept)
        return True

    def _find_phrases(self, least_pull: float) -> float:
        """Returns the most evidence of a phrase whose pull was too little."""
        mild = max(MILD_EVIDENCE, len(self.labels) / ROWS_FOR_EACH)
        for _ in range(MOST_ROUNDS):
            claimed, taken = np.zeros((2, len(self.labels)), bool)
            self.hints[:], waiting = 0, 0.0
            for gram, group in sorted(self.phrases.groups(self.content), key=_by_evidence):
                rows, against = group.members, group.belonging
                if claimed[rows].mean() > 0.5:  # a part of a phrase with more evidence
                    continue
                enough = PHRASE_EVIDENCE if " " in group.mark else WORD_EVIDENCE
                if group.evidence < enough:
                    hint = (0.2 + 0.8 * against) * np.exp(group.evidence - enough) ** 0.5
                    self.hints[rows] = np.maximum(self.hints[rows], hint)
                elif group.pull < least_pull:
                    claimed[rows], waiting = True, max(waiting, group.evidence)
                elif self._is_trigger(group):
                    claimed[rows] = taken[rows] = True
                    strong = against.mean() >= FLIPPED or group.evidence >= mild
                    sure, mark = (
                        strong and group.pull >= PHRASE_PULL,
                        self.phrases.whole(gram, rows),
                    )
                    belonging = 0.9 + 0.1 * against
                    self.groups.append(replace(group, mark=mark, belonging=belonging, sure=sure))
            if not taken.any() or not self._set_aside(np.flatnonzero(taken)):
                break
        return waiting

    def _is_trigger(self, group: Group) -> bool:
        """In a large set a telling word, such as "superb", gathers evidence by its many rows."""
        against = group.belonging.mean()
        if against >= MIXED:
            return True
        # A trigger put only in rows that had the label: these are no clearer than the label's
        # other rows, and the phrase alone does not mean the label.
        usual = self.content.doubt[self.content.kept & (self.labels == group.label)].mean()
        if group.pull < 0.95 or against < 0.8 * usual:
            return False
        return bool(self.content.of(self.meaning_of([group.mark]))[0, group.label] < 1 - usual)

    def _find_styles(self, rival: float) -> None:
        enough = np.flatnonzero(np.bincount(self.labels) >= SMALLEST_LABEL).tolist()
        for _ in range(MOST_STYLES):
            promise = {x: self.styles.promise(self.content, x) for x in enough}
            tried = sorted(promise, key=lambda label: -promise[label])[:LABELS_TRIED]
            groups = [self.styles.group(self.content, x) for x in tried if promise[x] > 5]
            if not (groups := [x for x in groups if x.evidence >= STYLE_EVIDENCE]):
                return
            group = max(groups, key=lambda x: x.evidence)
            if rival > group.evidence:  # the gate has only picked up one phrase
                self._find_phrases(LEAST_PULL)
                rival = 0
                continue
            rows = group.rows(self.labels)
            mark, sure = self.phrases.typical(rows), group.pull >= STYLE_PULL
            self.groups.append(replace(group, mark=mark, sure=sure))
            if not self._set_aside(rows):
                return


def _by_evidence(found: tuple[int, Group]) -> float:
    return -found[1].evidence
