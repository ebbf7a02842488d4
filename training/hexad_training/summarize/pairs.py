"""Passages with what should be written for them, from labelled meetings."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hexad_summarize.config import Purpose
from hexad_summarize.detection import cues
from hexad_summarize.detection.items import MOST_EVIDENCE
from hexad_summarize.text import words
from hexad_summarize.text.sentences import full_stops
from hexad_summarize.text.terms import RARE, Terms
from hexad_summarize.topics import lexical
from hexad_summarize.writing.backends import TITLE_MARK, LocalSummarizer, Request
from hexad_summarize.writing.drafting import capital
from hexad_summarize.writing.passages import SECTION_TOKENS, Passages, labelled
from hexad_training.summarize.data import Meeting, Note
from hexad_training.summarize.labelling import mentions, share

DRAWS = 3  # passages for each section
MOST_DRAWN_ON = 9
MOST_WORDS = 60  # in a section's summary
# "The designer will draw it" is learnt as "Draw it": owners are not the summariser's business.
_DOER = re.compile(
    r"^(?:The|All|Each|Every|Some|Two|He|She|They|[A-Z]\w+(?: [A-Z]\w+)?(?= will))\b.{0,120}?"
    r"\b(?:(?:instructed|asked|assigned)\b.{0,80}?\bto|will|should|(?:is|are) to)"
    r" (?:also |each |both )?(?=\w)"
)


@dataclass(frozen=True)
class Pair:
    """One training example of the summariser."""

    meeting: Meeting
    request: Request
    target: str


def pairs(
    meeting: Meeting,
    summarizer: LocalSummarizer,
    common: Mapping[str, float],
    random: np.random.Generator,
) -> Iterator[Pair]:
    passages = Passages(meeting.sentences, summarizer.sizes(labelled(meeting.sentences)))
    yield from _sections(meeting, passages, common, random)
    jobs: dict[Purpose, list[Note] | None] = {
        "action": meeting.actions,
        "decision": meeting.decisions,
    }
    for job, notes in jobs.items():
        for note in notes or []:
            text = note.text if job == "decision" else _DOER.sub("", note.text)
            if job == "action" and re.search(r"\bwill\b", text):  # several people's tasks in one
                continue
            for lines in mentions(meeting, note):
                passage = passages.item(lines)
                if share(text, passage) >= 0.6:
                    yield Pair(meeting, Request(job, passage), capital(text))


def _sections(
    meeting: Meeting, passages: Passages, common: Mapping[str, float], random: np.random.Generator
) -> Iterator[Pair]:
    sentences = meeting.sentences
    homes = np.array([sentence.utterance for sentence in sentences])
    lengths = np.array([sentence.length for sentence in sentences])
    terms = Terms(sentences, np.zeros(len(homes)), common)
    given = [(_span(homes, x.first, x.last), x.summary, x.title) for x in meeting.sections]
    for _ in range(DRAWS):
        for section, summary, title in given or _from_abstract(meeting, homes, random):
            # The sentences that the summary draws on stand in for the detector's choice.
            salience = np.log(lengths) + random.normal(size=len(homes))
            salience[_drawn_on(summary, section, terms)] += 10
            lines = passages.section(section, salience, SECTION_TOKENS)
            # In use, nobody knows which key words a summary would have, so some here are not in it.
            wanted, weights = set(words.content(summary)), terms.weights(section)
            shown = {stem for line in lines for stem in terms.stems[line]}
            keys = [x for x in weights if x in shown and (x in wanted or random.random() < 0.08)]
            mention = terms.spelt(keys[: random.choice([0, 3, 4, 5, 6])])
            target = f"{summary} {TITLE_MARK} {title}".strip()
            if lines:
                yield Pair(meeting, Request("section", passages.text(lines), mention), target)


def _drawn_on(summary: str, section: range, terms: Terms) -> list[int]:
    """A few sentences that together hold the summary's words."""
    wanted, lines = set(words.content(summary)), list[int]()
    while section and len(lines) < MOST_DRAWN_ON:
        best = max(section, key=lambda line: len(wanted.intersection(terms.stems[line])))
        if wanted.isdisjoint(terms.stems[best]):
            break
        wanted.difference_update(terms.stems[best])
        lines.append(best)
    return lines


def _from_abstract(
    meeting: Meeting, homes: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[range, str, str]]:
    """Cut the meeting, and give each section the abstract's sentences that are mostly about it."""
    notes = [
        (text, _supporting(meeting, Note(text=text, evidence=note.evidence), homes))
        for note in meeting.abstract
        for text in full_stops(note.text)
    ]
    for section in lexical.by_topic(meeting.sentences, random.normal(size=len(homes)), None):
        texts: list[str] = []
        for text, lines in notes:
            inside = sum(line in section for line in lines)
            if 2 * inside > len(lines) and len(" ".join([*texts, text]).split()) <= MOST_WORDS:
                texts.append(text)
        if texts:
            yield section, " ".join(texts), ""


def _span(homes: np.ndarray, first: int, last: int) -> range:
    return range(int(np.searchsorted(homes, first)), int(np.searchsorted(homes, last, "right")))


def _supporting(meeting: Meeting, note: Note, homes: np.ndarray) -> list[int]:
    """The note's evidence; if it was given none, the sentences with most of its rarer words."""
    if note.evidence:
        return np.flatnonzero(np.isin(homes, note.evidence)).tolist()
    wanted = set(words.content(note.text))
    shared = [wanted & set(words.content(sentence.text)) for sentence in meeting.sentences]
    spread = Counter(word for own in shared for word in own)
    scores = np.array([sum(1 / spread[word] for word in own) for own in shared])
    return [line for line in np.argsort(-scores)[:MOST_EVIDENCE].tolist() if len(shared[line]) > 1]


def common_words(meetings: Sequence[Meeting], known: Mapping[str, float]) -> dict[str, float]:
    """For each stem, the greatest share of a file's long meetings that use it, or the `known` one.

    A file with too few meetings to tell is left out.
    """
    found, files = dict(known), defaultdict[str, list[set[str]]](list)
    for meeting in meetings:
        if cues.is_long(meeting.sentences):
            stems = {stem for each in meeting.sentences for stem in words.content(each.text)}
            files[meeting.file].append(stems)
    for own in (own for own in files.values() if len(own) * RARE >= 1):
        for stem, count in Counter(stem for stems in own for stem in stems).items():
            found[stem] = max(found.get(stem, 0), round(count / (len(own) + 1), 2))
    return {stem: found[stem] for stem in sorted(found) if found[stem] > RARE}


def subjects(meetings: Sequence[Meeting]) -> tuple[list[str], list[str]]:
    """Things that many meetings talk about, such as a product; and things that few do."""
    spread: Counter[str] = Counter()
    for meeting in meetings:
        text = " ".join(sentence.text for sentence in meeting.sentences)
        named = set(
            re.findall(r"\bthe ([a-z]{4,})\b(?= (?:is|was|and|to|for|in|on|of)\b|[,.?])", text)
        )
        spread.update(word for word in named if word not in words.EMPTY)
    singular = [word for word in sorted(spread) if not word.endswith("s")]
    common = [word for word in singular if spread[word] >= max(5, 0.05 * len(meetings))]
    return common, [word for word in singular if word not in common]
