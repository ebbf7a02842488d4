"""Have text written, and keep only what the transcript supports."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from hexad_summarize.text import words
from hexad_summarize.text.sentences import full_stops
from hexad_summarize.writing.backends import TITLE_MARK, Request, Summarizer
from hexad_summarize.writing.consistency import adds_to, contradicts, is_garbled, repeats, tidied
from hexad_summarize.writing.grounding import Said, unsupported

LONGEST_TITLE = 10  # words


@dataclass(frozen=True)
class Draft:
    """The generated sentences that passed the checks, and perhaps a title."""

    sentences: list[str] = field(default_factory=list)
    title: str = ""

    @property
    def text(self) -> str:
        """The sentences as a paragraph."""
        return " ".join(self.sentences)


def drafts(summarizer: Summarizer, requests: Sequence[Request], meeting: Said) -> list[Draft]:
    """For each request, the best of the scribe's attempts once they have been checked."""
    found = []
    for request, attempts in zip(requests, summarizer.write(requests), strict=True):
        checked = [_checked(text, request, meeting, summarizer.small) for text in attempts]
        title = next((draft.title for draft in checked if draft.title), "")
        worth = [_worth(draft, request) - rank / 10 for rank, draft in enumerate(checked)]
        found.append(Draft(checked[worth.index(max(worth))].sentences, title))
    return found


def _worth(draft: Draft, request: Request) -> float:
    """It says something, says what it was asked to, and says nothing twice."""
    wanted = words.subject(" ".join(request.mention) or request.focus)
    written = words.subject(draft.text)
    faults = sum(map(repeats, draft.sentences))
    if request.job != "section" and wanted and not words.points_back(request.focus):
        faults += len(written - wanted)  # its own lines say it all
    return (
        3 * min(len(draft.sentences), 2) + len(wanted & written) / (len(wanted) or 1) - faults / 2
    )


def _checked(written: str, request: Request, meeting: Said, small: bool) -> Draft:
    body, marked, title = " ".join(written.replace("*", "").split()).partition(TITLE_MARK)
    passage, pieces = Said([request.passage]), full_stops(body.strip())
    if len(pieces) > 1 and not marked and not pieces[-1].endswith((".", "?", "!")):
        pieces.pop()  # the model ran out of tokens in the middle of it
    kept = [
        capital(sentence if re.search(r"[.?!]$", sentence) else f"{sentence}.")
        for sentence in dict.fromkeys(
            tidied(piece, request) if small else piece for piece in pieces
        )
        if " " in sentence
        and not unsupported(sentence, passage, meeting)
        and not contradicts(sentence, request)
        and not (small and is_garbled(sentence, request))
    ]
    kept = [x for n, x in enumerate(kept) if not n or adds_to(x, kept[:n], request)]
    title = title.strip(" .")
    wrong = unsupported(title.lower(), passage, meeting) or repeats(title)
    return Draft(kept, "" if wrong or len(title.split()) > LONGEST_TITLE else capital(title))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def quoted(texts: Sequence[str]) -> str:
    return f"\u201c{capital(' '.join(texts)).rstrip(',;')}\u201d"
