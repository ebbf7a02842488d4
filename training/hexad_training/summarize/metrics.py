"""Score minutes against labelled meetings, beside a baseline."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from rouge_score.rouge_scorer import RougeScorer
from sklearn.feature_extraction.text import TfidfVectorizer

from hexad.errors import BadInput
from hexad.models.store import Report
from hexad_summarize.minutes.schemas import ActionItem, Decision
from hexad_training.summarize.data import Meeting
from hexad_training.summarize.matching import (
    Tally,
    due_is_right,
    linked,
    matches,
    owners_of,
    tallied,
)

LEAD_WORDS = 170
BASELINE = (
    f'the first {LEAD_WORDS} words; each utterance with "will" as its speaker\'s action, and each '
    'with "decide" or "agree" as a decision'
)
Similarity = Callable[[str, str], float]


@dataclass(frozen=True)
class Attempt:
    """What a model or the baseline gave for one meeting."""

    summary: str
    actions: Sequence[ActionItem]
    decisions: Sequence[Decision]
    flagged: set[int]  # the utterances that the detector took for actions
    possible: Sequence[ActionItem] = ()


def baseline(meeting: Meeting) -> Attempt:
    said = list(enumerate(meeting.utterances))
    actions = [
        ActionItem(text=each.text, owner=each.speaker, due=None, evidence=[n], score=1)
        for n, each in said
        if re.search(r"\bwill\b|'ll\b", each.text)
    ]
    decisions = [
        Decision(text=each.text, outcome="adopted", evidence=[n], score=1)
        for n, each in said
        if re.search(r"decide|agree", each.text)
    ]
    lead = " ".join(each.text for _, each in said).split()[:LEAD_WORDS]
    return Attempt(" ".join(lead), actions, decisions, {item.evidence[0] for item in actions})


def report(
    name: str,
    split: str,
    meetings: Sequence[Meeting],
    attempts: Sequence[Attempt],
    bertscore: Similarity | None = None,
) -> Report:
    found, trivial = (
        {
            **_actions(meetings, tried),
            **_decisions(meetings, tried),
            **_summaries(meetings, tried, bertscore),
        }
        for tried in (attempts, [baseline(meeting) for meeting in meetings])
    )
    if not found:
        raise BadInput("the meetings to score have no `abstract`, `actions` or `decisions`")
    return Report(
        model=name,
        split=split,
        metrics={key: round(value, 4) for key, value in found.items()},
        baseline={key: round(value, 4) for key, value in trivial.items()},
        baseline_method=BASELINE,
        headline=next(iter(found)),
    )


def _actions(meetings: Sequence[Meeting], attempts: Sequence[Attempt]) -> dict[str, float]:
    actions, either, utterances, owners, dues = (Tally() for _ in range(5))
    for meeting, attempt in zip(meetings, attempts, strict=True):
        if meeting.actions is None:
            continue
        notes = linked(meeting.actions)
        pairs = tallied(actions, [x.evidence for x in attempt.actions], notes, meeting.optional)
        both = [item.evidence for item in (*attempt.actions, *attempt.possible)]
        either.add(len(matches(both, notes)), len(both), len(notes))
        if notes:  # as published work counts it
            utterances.add_sets(attempt.flagged, {n for note in notes for n in note.evidence})
        for item, note in ((attempt.actions[a], notes[b]) for a, b in pairs):
            if (wanted := owners_of(note, meeting)) is not None:
                right = bool(item.owner and set(item.owner.split(" and ")) <= wanted)
                owners.add(right, bool(item.owner), 1)
            if "due" in note.model_fields_set:
                dues.add(
                    bool(item.due and due_is_right(item.due, note)), bool(item.due), bool(note.due)
                )
    found: dict[str, float] = {}
    if any(linked(meeting.actions) for meeting in meetings):
        found |= {
            "action_f1": actions.f(),
            "action_precision": actions.precision,
            "action_recall": actions.recall,
            "action_recall_with_possible": either.recall,
            "detector_f1": utterances.f(),
            "owner_accuracy": owners.precision,
            "owners_stated": owners.found / max(owners.wanted, 1),
        }
    if any(note.due for meeting in meetings for note in meeting.actions or []):
        found["due_f1"] = dues.f()
    return found


def _decisions(meetings: Sequence[Meeting], attempts: Sequence[Attempt]) -> dict[str, float]:
    decisions, votes, outcomes = Tally(), Tally(), Counter[tuple[str | None, str | None]]()
    for meeting, attempt in zip(meetings, attempts, strict=True):
        if meeting.decisions is None:
            continue
        notes, found = linked(meeting.decisions), attempt.decisions
        pairs = tallied(decisions, [item.evidence for item in found], notes, meeting.optional)
        for item, note in ((found[a], notes[b]) for a, b in pairs):
            outcomes[note.outcome, item.outcome] += bool(note.outcome)
            votes.add(bool(note.vote) and item.vote == note.vote, bool(item.vote), bool(note.vote))
    every = [note for meeting in meetings for note in linked(meeting.decisions)]
    scores = {"decision_f1": decisions.f()} if every else {}
    if any(note.outcome for note in every):
        right = sum(count for (wanted, given), count in outcomes.items() if wanted == given)
        scores["outcome_accuracy"] = right / max(outcomes.total(), 1)
        scores["rejected_as_adopted"] = outcomes["rejected", "adopted"]
    return scores | ({"vote_f1": votes.f()} if any(note.vote for note in every) else {})


def _summaries(
    meetings: Sequence[Meeting], attempts: Sequence[Attempt], bertscore: Similarity | None
) -> dict[str, float]:
    pairs = [
        (m.reference, x.summary) for m, x in zip(meetings, attempts, strict=True) if m.reference
    ]
    if not pairs:
        return {}
    scorer = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)
    scores = [scorer.score(*pair) for pair in pairs]
    found = {key: 100 * float(np.mean([x[key].fmeasure for x in scores])) for key in scores[0]}
    if bertscore:
        found["bertscore"] = 100 * float(np.mean([bertscore(*pair) for pair in pairs]))
    if len(pairs) > 1:
        # One fixed abstract can score well on ROUGE, but it is nearest to only one meeting's.
        references, summaries = zip(*pairs, strict=True)
        terms = TfidfVectorizer(stop_words="english", sublinear_tf=True).fit(references)
        alike = (terms.transform(summaries) @ terms.transform(references).T).toarray()
        found["nearest_own_abstract"] = float(np.mean(alike.argmax(1) == np.arange(len(pairs))))
    return found
