"""From utterances to minutes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hexad.errors import BadInput
from hexad.runtime.numerics import sigmoid
from hexad_summarize.config import Purpose
from hexad_summarize.detection import items
from hexad_summarize.detection.detector import Head
from hexad_summarize.detection.due import undated
from hexad_summarize.detection.duplicates import merged
from hexad_summarize.detection.items import Item
from hexad_summarize.detection.owners import doers
from hexad_summarize.detection.scoring import Reader, ScoredMeeting
from hexad_summarize.minutes.schemas import (
    ActionItem,
    Decision,
    Line,
    Minutes,
    MinutesOptions,
    Topic,
)
from hexad_summarize.text import sentences as speech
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


@dataclass(frozen=True)
class Models:
    reader: Reader
    summarizer: Summarizer
    embed: segmenters.Embed
    common: Mapping[str, float]


def write_minutes(
    utterances: Sequence[Utterance],
    models: Models,
    options: MinutesOptions,
    progress: Callable[[float], None] = lambda share: None,
) -> Minutes:
    sentences = speech.sentences(utterances)
    if not sentences:
        raise BadInput("there is no speech in it; check that this is the meeting's transcript")
    check_english(sentences)
    reading = models.reader.read(sentences)
    progress(0.4)
    return Meeting(utterances, reading, models, options).minutes()


class Meeting:
    def __init__(
        self,
        utterances: Sequence[Utterance],
        reading: ScoredMeeting,
        models: Models,
        options: MinutesOptions,
    ) -> None:
        self.utterances, self.reading = utterances, reading
        self.sentences, self.logits, self.people = reading.sentences, reading.logits, reading.people
        self.models, self.options, self.summarizer = models, options, models.summarizer
        texts = labelled(self.sentences)
        self.passages = Passages(self.sentences, self.summarizer.sizes(texts))
        self.said = Said(texts)
        self.terms = Terms(self.sentences, self.logits[:, Head.SALIENT], models.common)

    def minutes(self) -> Minutes:
        sections = self.sections()
        actions, decisions = items.actions(self.reading), items.decisions(self.reading)
        summaries = self._write(sections, actions, decisions)
        if self.options.action_driven:
            summaries = self._with_actions(sections, summaries, actions)
        actions = merged(actions, self.sentences)
        decisions = merged(decisions, self.sentences)
        found = self._topics(sections, summaries)
        cited = {n for item in [*actions, *decisions] for n in item.evidence(self.sentences)}
        return Minutes(
            summary=self._summary(summaries) or " ".join(topic.summary for topic in found),
            topics=found,
            decisions=[Decision(**self._fields(item)) for item in decisions],
            action_items=[ActionItem(**self._fields(x), owner=x.owner, due=x.due) for x in actions],
            speakers=self.people.speakers,
            lines=[Line(index=n, **self.utterances[n].model_dump()) for n in sorted(cited)],
            written_by=self.summarizer.name,
        )

    def sections(self) -> list[range]:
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
            item.text = item.text or quoted(items.whole(self.sentences, item.lines[:2]))
        return found[: len(sections)]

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
        if sum(self.sentences[line].length for line in lines) < FEWEST_WORDS:
            return None
        shown = {stem for line in lines for stem in self.terms.stems[line]}
        settled = [line for item in decisions for line in item.lines if line in section]
        keys = [stem for stem in weights if stem in shown][:MENTIONED]
        return Request(
            "section", self.passages.text(lines), self.terms.spelt(keys), self._said(settled)
        )

    def _said(self, lines: list[int]) -> str:
        return " ".join(items.whole(self.sentences, lines))

    def _request(self, job: Purpose, item: Item) -> Request | None:
        if self.options.wording == "quote":
            return None
        if self.options.wording == "rewrite" and job in self.summarizer.jobs:
            return Request(
                job, self.passages.item(item.lines), (), self._said(item.lines), item.owner or ""
            )
        return Request(
            "section", self.passages.neighbourhood(item.lines[0], self.summarizer.most_tokens)
        )

    def _hands_it_to_another(self, item: Item) -> bool:
        return any(name not in (item.owner or "") for name in doers(item.text, self.people))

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

    def _topics(self, sections: list[range], summaries: list[Draft]) -> list[Topic]:
        found = []
        for section, draft in zip(sections, summaries, strict=True):
            key_words = capital(", ".join(self.terms.spelt([*self.terms.weights(section)][:3])))
            first, last = (self.sentences[section[at]].utterance for at in (0, -1))
            said = self.utterances[first : last + 1]
            times = [time for each in said for time in (each.start, each.end) if time is not None]
            best = sorted(section, key=lambda line: -self.logits[line, Head.SALIENT])[:2]
            topic = Topic(
                title=draft.title or key_words or "Untitled",
                summary=draft.text or quoted([self.sentences[n].text for n in sorted(best)]),
                start=min(times, default=None),
                end=max(times, default=None),
                first=first,
                last=last,
            )
            found.append(topic)
        return found

    def _fields(self, item: Item) -> dict[str, Any]:
        score = round(float(sigmoid(item.score)), 3)
        return {"text": item.text, "evidence": item.evidence(self.sentences), "score": score}
