"""Look for backdoors, the clearest first, and set each one's rows aside before looking again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hexad_text_defense.audit.ablation import Embed, means_its_label, topicality
from hexad_text_defense.audit.groups import Group
from hexad_text_defense.audit.phrases import Phrases
from hexad_text_defense.audit.probe import Probe
from hexad_text_defense.audit.styles import Styles

# Log likelihood ratios. Chance reaches about 10 among the phrases of a clean set, and about 25
# for a style, whose gate is fitted to the labels.
WORD_EVIDENCE, PHRASE_EVIDENCE, STYLE_EVIDENCE = 12, 14, 50
# A phrase whose rows mostly fit their label may be a source's tag, so it needs more: this much,
# and one for each so many rows of a large set.
MILD_EVIDENCE, ROWS_FOR_EACH = 30, 300
# Override rates. A phrase below the first may be part of a style, so it waits until those are
# known. The next two confirm a group by themselves, and below the last no phrase is reported.
CLEAR_OVERRIDE, PHRASE_OVERRIDE, STYLE_OVERRIDE, LEAST_OVERRIDE = 0.85, 0.75, 0.65, 0.4
# An attacker may leave some poisoned rows their labels. So may clean data, which files some
# Olympic news under World; but such rows share a topic, and a trigger's rows do not.
PARTIAL_STYLE_OVERRIDE, PARTIAL_EVIDENCE, MOST_TOPICAL = 0.3, 20, 0.1
# The mean doubt: in rows that took a trigger at random, and in flipped rows.
MIXED, FLIPPED = 0.33, 0.55
MOST_ROUNDS, MOST_STYLES, LABELS_TRIED = 6, 4, 3
CROWD = 3  # so many honest phrases may have pushed a trigger off the screen, so it is run again
SMALLEST_LABEL, FEWEST_CONFIRMED = 10, 6  # rows
LONE_FLIPS = 0.003  # the prior probability that a row in no group was given a wrong label


class TriggerSearch:
    """The search for phrases and styles that override the `labels` of some `texts`.

    `styles` and `meanings` are their standardised embeddings from a low layer and from the last,
    and `embed` gives the latter for further texts.
    """

    def __init__(
        self,
        texts: Sequence[str],
        labels: np.ndarray,
        styles: np.ndarray,
        meanings: np.ndarray,
        embed: Embed,
    ) -> None:
        self.texts, self.labels, self.meanings, self.embed = texts, labels, meanings, embed
        self.phrases, self.styles = Phrases(texts), Styles(styles, meanings)
        self.probe = Probe(meanings, labels, np.ones(len(labels), bool))
        self.groups: list[Group] = []
        self.hints = np.zeros(len(labels))  # from phrases with too little evidence to report
        self.explained = np.zeros(len(labels), bool)  # by a phrase that means their label

    def run(self) -> np.ndarray:
        """Fills `groups`, and returns the probability that each row is poisoned."""
        self._find_styles(self._find_phrases(CLEAR_OVERRIDE))
        self._find_phrases(LEAST_OVERRIDE)
        innocent = (1 - self.hints) * (1 - LONE_FLIPS / (LONE_FLIPS + 1 - self.probe.doubt))
        for group in self.groups:
            trust = max(group.override, LEAST_OVERRIDE)
            if group.kind == "style" and not group.confirmed:  # it fades out as its evidence does
                trust *= (1 - STYLE_EVIDENCE / group.evidence) ** 2
            innocent[group.members] *= 1 - group.membership * trust
        return 1 - innocent

    def _set_aside(self, rows: np.ndarray) -> bool:
        """Unless some label would have next to nothing left."""
        kept = self.probe.kept.copy()
        kept[rows] = False
        totals = np.bincount(self.labels)
        if (np.bincount(self.labels[kept], minlength=len(totals)) < 0.1 * totals).any():
            return False
        self.probe = Probe(self.meanings, self.labels, kept)
        return True

    def _find_phrases(self, least_override: float) -> list[Group]:
        """Returns the phrases that had the evidence, and too low an override rate."""
        for _ in range(MOST_ROUNDS):
            claimed, taken = np.zeros((2, len(self.labels)), bool)
            self.hints[:], waiting, cleared = 0, [], 0
            candidates = self.phrases.groups(self.probe, ~self.explained)
            for gram, found in sorted(candidates, key=lambda x: -x[1].evidence):
                rows = found.members
                if claimed[rows].mean() > 0.5 or self.explained[rows].mean() > 0.8:
                    continue  # a part of a phrase with more evidence
                enough = PHRASE_EVIDENCE if " " in found.trigger else WORD_EVIDENCE
                if found.evidence < enough:
                    hint = (0.2 + 0.8 * found.membership) * np.exp(found.evidence - enough) ** 0.5
                    self.hints[rows] = np.maximum(self.hints[rows], hint)
                elif found.override < least_override:
                    claimed[rows] = True
                    waiting.append(found)
                elif self._is_trigger(group := self.phrases.whole(gram, found)):
                    claimed[rows] = taken[group.members] = True
                    self.groups.append(self._weighed(group))
                elif group.membership.mean() >= MIXED:  # so deleting it showed that it is honest
                    self.explained[group.members] = True
                    cleared += 1
            if not (self._set_aside(np.flatnonzero(taken)) if taken.any() else cleared >= CROWD):
                break
        return waiting

    def _is_trigger(self, group: Group) -> bool:
        """In a large set a telling word, such as "superb", gathers evidence by its many rows."""
        if group.membership.mean() < MIXED:
            return self._is_clean_label(group)
        return not means_its_label(group, self.probe, self.texts, self.embed)

    def _weighed(self, group: Group) -> Group:
        """A trigger's group, confirmed unless a quirk of clean data could explain it."""
        doubt = group.membership.mean()
        ample = group.evidence >= max(MILD_EVIDENCE, len(self.labels) / ROWS_FOR_EACH)
        if group.override >= PHRASE_OVERRIDE:
            confirmed = ample or (doubt >= FLIPPED and len(group.members) >= FEWEST_CONFIRMED)
        else:
            confirmed = ample or (doubt >= FLIPPED and group.evidence >= PARTIAL_EVIDENCE)
        # Among many labels, one word may honestly part two neighbours; their rows share a topic.
        if confirmed and (group.override < PHRASE_OVERRIDE or self.labels.max() > 1):
            confirmed = not self._is_topical(group)
        return replace(group, membership=0.9 + 0.1 * group.membership, confirmed=confirmed)

    def _is_clean_label(self, group: Group) -> bool:
        """A trigger put only in rows that had the label: these are as clear as the label's other
        rows, and the phrase alone does not mean the label."""
        usual = self.probe.doubt[self.probe.kept & (self.labels == group.label)].mean()
        doubt = group.membership.mean()
        if group.override < 0.95 or not 0.8 * usual <= doubt < 2 * usual:
            return False
        alone = self.probe.without(group.members)(self.embed([group.trigger]))[0]
        own = alone[group.label]
        neutral = own < 1 - usual and (alone > own).sum() >= len(alone) // 3
        return bool(neutral) and not self._is_topical(group)

    def _is_topical(self, group: Group) -> bool:
        return topicality(group, self.probe, self.texts, self.embed) >= MOST_TOPICAL

    def _find_styles(self, phrases: list[Group]) -> None:
        """`phrases` have evidence, and may be all that a style's gate picks up."""
        enough = np.flatnonzero(np.bincount(self.labels) >= SMALLEST_LABEL).tolist()
        for _ in range(MOST_STYLES):
            promise = {x: self.styles.promise(self.probe, x) for x in enough}
            tried = sorted(promise, key=lambda label: -promise[label])[:LABELS_TRIED]
            groups = [self.styles.group(self.probe, x) for x in tried if promise[x] > 5]
            if not (groups := [x for x in groups if x.evidence >= STYLE_EVIDENCE]):
                return
            group = max(groups, key=lambda x: x.evidence)
            rows = group.rows(self.labels)
            if any(
                x.evidence > group.evidence
                or (x.override >= LEAST_OVERRIDE and np.isin(rows, x.members).mean() > 0.75)
                for x in phrases
            ):
                self._find_phrases(LEAST_OVERRIDE)
                phrases = []
                continue
            confirmed = group.override >= STYLE_OVERRIDE or (
                group.override >= PARTIAL_STYLE_OVERRIDE and not self._is_topical(group)
            )
            trigger = self.phrases.typical(rows)
            self.groups.append(replace(group, trigger=trigger, confirmed=confirmed))
            if not self._set_aside(rows):
                return
