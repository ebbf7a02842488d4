"""From the sections' summaries to the meeting's."""

from collections.abc import Sequence
from itertools import chain, cycle

from hexad_summarize.text import words
from hexad_summarize.topics import segmenters
from hexad_summarize.writing.backends import Request, Summarizer
from hexad_summarize.writing.drafting import drafts
from hexad_summarize.writing.grounding import Said

USUAL_OPENING = "The team discussed"


def joined(sentences: Sequence[str]) -> str:
    """Each section was written alone, so some sentences repeat and many open alike."""
    openings = chain([USUAL_OPENING], cycle(["The team then discussed", "They also discussed"]))
    return " ".join(
        text.replace(USUAL_OPENING, next(openings), 1) if text.startswith(USUAL_OPENING) else text
        for text in {tuple(words.content(text)): text for text in sentences}.values()
    )


def reduced(
    given: Sequence[list[str]], summarizer: Summarizer, meeting: Said, pieces: int = 1
) -> list[list[str]]:
    """Summarise each group of sentences, in parts and then again if it does not fit.

    It stops at about `pieces` summaries, since a model writes only a sentence or two for each.
    Nothing is cut off, and it ends: each round leaves a group in fewer parts, or is its last.
    """
    groups = list(given)
    before = {index: len(group) + 1 for index, group in enumerate(groups) if group}
    while before:
        parts = {
            n: _parts(summarizer.sizes(groups[n]), summarizer.most_tokens, pieces) for n in before
        }
        parts = {n: own for n, own in parts.items() if len(own) < before[n]}
        texts = [(n, groups[n][part.start : part.stop]) for n in parts for part in parts[n]]
        requests = [Request("section", " ".join(text)) for _, text in texts]
        groups = [[] if n in parts else group for n, group in enumerate(groups)]
        for (n, text), draft in zip(texts, drafts(summarizer, requests, meeting), strict=True):
            groups[n] += draft.sentences or text
        before = {n: len(own) for n, own in parts.items() if len(own) > 2 * pieces - 1}
    return groups


def _parts(sizes: Sequence[int], most: int, pieces: int) -> list[range]:
    return segmenters.linear(sizes, min(most, sum(sizes) // pieces))
