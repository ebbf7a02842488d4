"""From utterances to minutes."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hexad.errors import BadInput
from hexad.runtime.numerics import sigmoid
from hexad_summarize.config import Purpose
from hexad_summarize.detection.detector import Head
from hexad_summarize.detection.due import undated
from hexad_summarize.detection.duplicates import merged
from hexad_summarize.detection.findings import find
from hexad_summarize.detection.items import Item, quotation, subject, whole
from hexad_summarize.detection.scoring import ScoredMeeting, Scorer
from hexad_summarize.minutes.schemas import (
    ActionItem,
    Decision,
    Line,
    Minutes,
    MinutesOptions,
    Topic,
)
from hexad_summarize.text import sentences as speech
from hexad_summarize.text import words
from hexad_summarize.text.language import check_english
from hexad_summarize.text.terms import Terms
from hexad_summarize.text.transcript import Utterance
from hexad_summarize.topics import lexical, segmenters
from hexad_summarize.writing.backends import Request, Summarizer
from hexad_summarize.writing.drafting import Draft, capital, drafts, quoted
from hexad_summarize.writing.grounding import Said
from hexad_summarize.writing.merging import joined, reduced
from hexad_summarize.writing.passages import SECTION_TOKENS, Passages, labelled

MENTIONED, MENTION_TOKENS = 5, 40  # key words that a summary is asked to use
TELLING = 0.5  # how much key words add to a sentence's logit of mattering
WORDS_A_PIECE, MOST_PIECES = 600, 7  # of a recursive summary, which then has about 180 words
FEWEST_WORDS = 12  # less than this is quoted, since a summary could only add to it
_DOER = re.compile(r"(\w+) (?:will|would|should|is to|is going to|agreed|offered)\b")


@dataclass(frozen=True)
class Models:
    """What writes the minutes. `common` is the share of meetings that use each stem."""

    scorer: Scorer
    summarizer: Summarizer
    embed: segmenters.Embed
    common: Mapping[str, float]


def write_minutes(
    utterances: Sequence[Utterance],
    models: Models,
    options: MinutesOptions,
    progress: Callable[[float], None] = lambda share: None,
) -> Minutes:
    """The minutes of one meeting in English. `progress` is told the share that is done."""
    sentences = speech.sentences(utterances)
    if not sentences:
        raise BadInput("there is no speech in it; check that this is the meeting's transcript")
    check_english(sentences)
    scored = models.scorer.score(sentences)
    progress(0.4)
    return MinutesWriter(utterances, scored, models, options).minutes()


class MinutesWriter:
    """Words the items and the sections of one scored meeting."""

    def __init__(
        self,
        utterances: Sequence[Utterance],
        scored: ScoredMeeting,
        models: Models,
        options: MinutesOptions,
    ) -> None:
        self.utterances, self.found = utterances, find(scored)
        self.sentences, self.logits, self.people = scored.sentences, scored.logits, scored.people
        self.models, self.options, self.summarizer = models, options, models.summarizer
        texts = labelled(self.sentences)
        self.passages = Passages(self.sentences, self.summarizer.sizes(texts))
        self.said = Said(texts)
        self.terms = Terms(self.sentences, self.logits[:, Head.SALIENT], models.common)
        self._withdrawn = {line for item in self.found.withdrawn for line in item.lines}
        self._openings = {item.lines[0] for item in self.found.actions}

    def minutes(self) -> Minutes:
        """Run the summariser, and put the result together."""
        sections, found = self.sections(), self.found
        summaries = self._write(sections, found.actions, found.decisions)
        if self.options.action_driven:
            summaries = self._with_actions(sections, summaries, found.actions)
        actions = merged(found.actions, self.sentences)
        decisions = merged(found.decisions, self.sentences)
        for item in found.possible:
            item.text = self._quoted(item)
        topics = self._topics(sections, summaries, decisions)
        listed = [*actions, *found.possible, *decisions]
        cited = {n for item in listed for n in item.evidence(self.sentences)}
        summary = self._summary(summaries)
        return Minutes(
            summary=" ".join(
                [summary, *self._votes(decisions)] if summary else [x.summary for x in topics]
            ),
            topics=topics,
            decisions=[
                Decision(**self._fields(x), outcome=x.outcome, vote=x.vote) for x in decisions
            ],
            action_items=list(map(self._action_item, actions)),
            possible_items=list(map(self._action_item, found.possible)),
            speakers=self.people.speakers,
            lines=[Line(index=n, **self.utterances[n].model_dump()) for n in sorted(cited)],
            written_by=self.summarizer.name,
        )

    def sections(self) -> list[range]:
        """The sentences of each topic, by the chosen segmenter."""
        sentences, sizes = self.sentences, self.passages.sizes
        most = self.summarizer.most_tokens - MENTION_TOKENS
        match self.options.segmenter:
            case "topic":
                return lexical.by_topic(sentences, self.logits[:, Head.TOPIC], self.options.topics)
            case "linear":
                return segmenters.linear(sizes, most)
            case "turn":
                return segmenters.by_turn(sentences, sizes, most)
        embed, threshold = self.models.embed, self.options.similarity
        whole = self.options.segmenter == "complex-cosine"
        return segmenters.by_cosine(sentences, sizes, most, embed, threshold, whole_section=whole)

    def _write(
        self, sections: list[range], actions: list[Item], decisions: list[Item]
    ) -> list[Draft]:
        """The sections' summaries, and each item's text: all in one batch."""
        asked = [self._section_request(section, decisions) for section in sections]
        asked += [self._request("action", item) for item in actions]
        asked += [self._request("decision", item) for item in decisions]
        written = iter(drafts(self.summarizer, [each for each in asked if each], self.said))
        found = [next(written) if request else Draft() for request in asked]
        for item, draft in zip([*actions, *decisions], found[len(sections) :], strict=True):
            item.text = draft.text
        for item in actions:
            if self._hands_it_to_another(item):
                item.text = ""
            elif item.due:
                item.text = undated(item.text)
        for item in [*actions, *decisions]:
            item.text = item.text or self._quoted(item)
        return [
            Draft([x for x in draft.sentences if not self._misassigns(x, actions)], draft.title)
            for draft in found[: len(sections)]
        ]

    def _section_request(self, section: range, decisions: list[Item]) -> Request | None:
        most, weights = self.summarizer.most_tokens - MENTION_TOKENS, self.terms.weights(section)
        if self.options.segmenter == "topic" and self.summarizer.small:
            most = min(most, SECTION_TOKENS)
        salience, top = self.logits[:, Head.SALIENT].copy(), max(weights.values(), default=0)
        for line in section:
            salience[line] += (
                TELLING * sum(map(weights.__getitem__, self.terms.stems[line])) / (top or 1)
            )
        lines = self.passages.section(section, salience, most)
        lines = [line for line in lines if line not in self._withdrawn]
        if sum(self.sentences[line].length for line in lines) < FEWEST_WORDS:
            return None
        shown = {stem for line in lines for stem in self.terms.stems[line]}
        own = [item for item in decisions if any(line in section for line in item.statement)]
        adopted = [line for x in own if x.outcome == "adopted" for line in x.statement]
        others = [line for x in own if x.outcome != "adopted" for line in x.statement]
        keys = [stem for stem in weights if stem in shown][:MENTIONED]
        return Request(
            "section",
            self.passages.text(lines),
            self.terms.spelt(keys),
            self._said(adopted),
            unsettled=self._said([*others, *(n for n in self._withdrawn if n in section)]),
        )

    def _said(self, lines: list[int]) -> str:
        return " ".join(whole(self.sentences, sorted(lines)))

    def _quoted(self, item: Item) -> str:
        return quoted([quotation(self.sentences, item)])

    def _votes(self, decisions: list[Item]) -> list[str]:
        """The formal results, which are too important to leave to the summariser."""
        return [
            f"{' '.join(filter(None, [x.outcome, x.vote])).capitalize()}: {x.text}"
            for x in decisions
            if x.announced or x.vote
        ]

    def _request(self, job: Purpose, item: Item) -> Request | None:
        # Reworded, a proposal that failed too easily reads as one that will go ahead.
        if self.options.wording == "quote" or item.outcome not in (None, "adopted"):
            return None
        if self.options.wording == "rewrite" and job in self.summarizer.jobs:
            # From several sentences, the small model joins one's subject to another's verb.
            if job == "decision" and self.summarizer.small and self._is_scattered(item):
                return None
            marked = item.statement if job == "decision" else item.lines
            following = {max(marked) + 1} & self._openings
            passage = self.passages.item(marked, item.about, following | self._withdrawn)
            focus, about = self._said(marked), self._said(item.about)
            return Request(job, passage, (), focus, item.owner or "", about=about)
        return Request(
            "section", self.passages.neighbourhood(item.lines[0], self.summarizer.most_tokens)
        )

    def _is_scattered(self, item: Item) -> bool:
        telling = [x for x in whole(self.sentences, item.statement) if subject([x]) - words.ASSENT]
        return item.announced or len(telling) > 1

    def _hands_it_to_another(self, item: Item) -> bool:
        return any(name not in (item.owner or "") for name in self._doers(item.text))

    def _doers(self, text: str) -> list[str]:
        return [speaker for name in _DOER.findall(text) for speaker in self.people.called(name)]

    def _misassigns(self, sentence: str, actions: list[Item]) -> bool:
        """Whether a summary's sentence gives the action that it is most like to someone else."""
        if not (doers := self._doers(sentence)):
            return False
        said = words.subject(sentence)
        stated = (" ".join(self.sentences[line].text for line in x.lines) for x in actions)
        shared = [len(said & words.subject(text)) for text in stated]
        if max(shared, default=0) < 2:
            return False
        return doers[0] not in (actions[shared.index(max(shared))].owner or doers[0])

    def _with_actions(
        self, sections: list[range], summaries: list[Draft], actions: list[Item]
    ) -> list[Draft]:
        groups = [
            [*draft.sentences, *(item.text for item in actions if item.lines[0] in section)]
            for section, draft in zip(sections, summaries, strict=True)
        ]
        again = reduced(groups, self.summarizer, self.said)
        return [Draft(new, old.title) for new, old in zip(again, summaries, strict=True)]

    def _summary(self, summaries: list[Draft]) -> str:
        sentences = [sentence for draft in summaries for sentence in draft.sentences]
        if self.options.merge == "recursive":
            pieces = -(-sum(sentence.length for sentence in self.sentences) // WORDS_A_PIECE)
            (sentences,) = reduced(
                [sentences], self.summarizer, self.said, min(pieces, MOST_PIECES)
            )
        return joined(sentences)

    def _topics(
        self, sections: list[range], summaries: list[Draft], decisions: list[Item]
    ) -> list[Topic]:
        found = []
        for section, draft in zip(sections, summaries, strict=True):
            key_words = capital(", ".join(self.terms.spelt([*self.terms.weights(section)][:3])))
            first, last = (self.sentences[section[at]].utterance for at in (0, -1))
            said = self.utterances[first : last + 1]
            times = [time for each in said for time in (each.start, each.end) if time is not None]
            standing = [line for line in section if line not in self._withdrawn] or section
            best = sorted(standing, key=lambda line: -self.logits[line, Head.SALIENT])[:2]
            summary = draft.text or quoted([self.sentences[n].text for n in sorted(best)])
            votes = self._votes([item for item in decisions if item.lines[0] in section])
            topic = Topic(
                title=draft.title or key_words or "Untitled",
                summary=" ".join([summary, *votes]),
                start=min(times, default=None),
                end=max(times, default=None),
                first=first,
                last=last,
            )
            found.append(topic)
        return found

    def _action_item(self, item: Item) -> ActionItem:
        return ActionItem(**self._fields(item), owner=item.owner, due=item.due)

    def _fields(self, item: Item) -> dict[str, Any]:
        score = round(float(sigmoid(item.score)), 3)
        return {"text": item.text, "evidence": item.evidence(self.sentences), "score": score}
