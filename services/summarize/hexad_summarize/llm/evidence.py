"""Find what the model cites in the transcript, in any language."""

import re
from collections.abc import Iterable, Sequence

from hexad_summarize.text.transcript import Utterance
from hexad_summarize.text.words import tokens
from hexad_summarize.writing.grounding import Said

NEAR = 2  # lines on either side of a citation
_SENTENCE_END = re.compile(
    r"(?<=[.?!])(?<!\b[A-Z]\.)(?<!\b[A-Z][rs]\.)\s+|(?<=[\u3002\uff01\uff1f])"
)


def contains(text: str, phrase: str) -> bool:
    """Whether the phrase is in the text, apart from case, accents and punctuation."""
    wanted = " ".join(tokens(phrase))
    return bool(wanted) and f" {wanted} " in f" {' '.join(tokens(text))} "


def sentences(text: str) -> list[str]:
    """A summary's sentences."""
    return list(filter(None, _SENTENCE_END.split(text)))


def passage(utterances: Iterable[Utterance]) -> Said:
    """The words of some lines, with their speakers' names."""
    return Said(f"{each.speaker or ''}: {each.text}" for each in utterances)


def around(lines: Iterable[int], count: int, reach: int = NEAR) -> list[int]:
    """The lines and their neighbours, in order, in a transcript of `count` lines."""
    return sorted(
        {n for at in lines for n in range(max(at - reach, 0), min(at + reach + 1, count))}
    )


def quoted_at(quote: str, lines: Sequence[int], utterances: Sequence[Utterance]) -> int | None:
    """The first of the lines in which the quote starts. It may run on, and skip with "..."."""
    pieces = [piece for piece in re.split(r"\.\.\.|\u2026", quote) if tokens(piece)]
    for reach in (1, 2, 3) if pieces else ():
        for line in lines:
            said = utterances[line : line + reach]
            text = f"{said[0].speaker or ''} {' '.join(each.text for each in said)}"
            if all(contains(text, piece) for piece in pieces):
                return line
    return None
