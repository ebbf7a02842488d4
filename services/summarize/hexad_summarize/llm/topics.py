"""The topics and the summary: joined across windows, and checked sentence by sentence."""

from collections.abc import Sequence
from dataclasses import dataclass

from hexad_summarize.llm import evidence, prompts
from hexad_summarize.llm.answers import Answer, Chat, batches
from hexad_summarize.llm.checks import Checker, Item
from hexad_summarize.minutes.schemas import Topic
from hexad_summarize.text.procedure import says_adopted, says_rejected
from hexad_summarize.text.words import terms
from hexad_summarize.writing.grounding import Said

FAILED = {"fails", "failed", "defeated", "lost"}


@dataclass(frozen=True)
class Span:
    """A title and a summary of the lines from `first` to the next span."""

    first: int
    title: str
    summary: str

    def __str__(self) -> str:
        return f"[{self.first}] {self.title}: {self.summary}"


def spans(answer: Answer, shown: range) -> list[Span]:
    """The answer's topics in order, the first starting where `shown` does.

    One that cites no line there continues the one before it.
    """
    found: list[Span] = []
    for topic in sorted(answer.topics, key=lambda topic: topic.first_line[:1] or [shown.stop]):
        first = (topic.first_line or [-1])[0]
        if not found or (first in shown and first > found[-1].first):
            found.append(Span(first if found else shown.start, topic.title, topic.summary))
        else:
            last = found.pop()
            found.append(Span(last.first, last.title, f"{last.summary} {topic.summary}"))
    return found or [Span(shown.start, "", answer.summary)]


def overview(sections: Sequence[Span], count: int, chat: Chat) -> tuple[list[Span], str]:
    """The topics and the summary of a meeting of `count` lines, from its windows' sections.

    If those do not fit in one prompt, the summaries of each promptful are summarised in turn.
    """
    topics: list[Span] = []
    while True:
        groups = list(batches(((span, str(span)) for span in sections), chat.room))
        answers = chat.answers(prompts.OVERVIEW, [list(map(str, group)) for group in groups])
        starts = [*(group[0].first for group in groups), count]
        topics = topics or [
            span
            for n, answer in enumerate(answers)
            for span in spans(answer, range(starts[n], starts[n + 1]))
        ]
        if len(groups) in (1, len(sections)):  # done, or no round could shorten it
            return topics, " ".join(answer.summary for answer in answers)
        sections = [Span(n, "", x.summary) for n, x in zip(starts, answers, strict=False)]


def checked_topics(found: Sequence[Span], items: Sequence[Item], checker: Checker) -> list[Topic]:
    """The topics with their times. One whose summary fails the check quotes its longest line."""
    topics = []
    stops = [*(span.first for span in found[1:]), len(checker.said)]
    for span, stop in zip(found, stops, strict=True):
        stop = max(stop, span.first + 1)  # a very long utterance may hold several topics
        lines = range(span.first, stop)
        said = checker.said[span.first : stop]
        near = slice(max(span.first - evidence.NEAR, 0), stop + evidence.NEAR)
        passage = evidence.passage(checker.said[near])
        own = [item for item in items if item.lines[0] in lines]
        summary = checked_text(span.summary, passage, own, checker)
        # A title may be in title case, and may name its subject in a word that nobody said.
        fits = (
            span.title and passage.states(span.title) and _keeps_outcomes(span.title, own, passage)
        )
        if span.title and not fits:
            checker.count("Titles that differ from what was said")
        times = [time for each in said for time in (each.start, each.end) if time is not None]
        longest = max(lines, key=lambda n: len(checker.said[n].text))
        topic = Topic(
            title=span.title if fits and summary else "Untitled",
            summary=summary or checker.quote(longest),
            start=min(times, default=None),
            end=max(times, default=None),
            first=span.first,
            last=stop - 1,
        )
        topics.append(topic)
    return topics


def checked_text(text: str, passage: Said, items: Sequence[Item], checker: Checker) -> str:
    """The sentences that the passage supports and that reverse none of the items' outcomes."""
    kept = []
    for sentence in dict.fromkeys(evidence.sentences(text.strip())):
        if checker.supports(sentence, passage) and _keeps_outcomes(sentence, items, passage):
            kept.append(sentence)
        else:
            checker.count("Sentences of the summaries that differ from what was said")
    return " ".join(kept)


def _keeps_outcomes(sentence: str, items: Sequence[Item], passage: Said) -> bool:
    """Whether it agrees with the item that it has most terms in common with."""
    adopted, rejected, own = says_adopted(sentence), says_rejected(sentence), terms(sentence)
    if not (adopted or rejected):
        return True
    nearest = max(items, key=lambda item: len(own & item.terms), default=None)
    if not nearest or not own & nearest.terms:  # it may be a failed motion that the model missed
        return rejected or not ("motion" in passage.words and passage.words & FAILED)
    if nearest.kind != "decision":
        return True
    return nearest.outcome == ("adopted" if adopted else "rejected") or (
        rejected and (nearest.outcome is None or says_rejected(nearest.text))
    )
