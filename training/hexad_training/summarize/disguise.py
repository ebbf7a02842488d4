"""Change who and what a meeting is about, so that a model must read them and cannot recall them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from hexad_training.summarize.data import Meeting

Swap = Callable[[str], str]


def personal_names(meetings: Sequence[Meeting]) -> list[str]:
    """Speakers of one meeting only: a label that recurs is probably a role."""
    homes: dict[str, set[str]] = {}
    for meeting in meetings:
        for speaker in speakers_of(meeting):
            homes.setdefault(speaker, set()).add(meeting.meeting)
    return sorted(x for x in homes if len(homes[x]) == 1 and re.fullmatch(r"[\w ]+\D", x))


def speakers_of(meeting: Meeting) -> list[str]:
    return sorted({utterance.speaker for utterance in meeting.utterances if utterance.speaker})


def drawn(old: Iterable[str], pool: Sequence[str], random: np.random.Generator) -> dict[str, str]:
    picks = random.permutation(len(pool))
    return {name: pool[pick] for name, pick in zip(old, picks, strict=False)}


def swapper(names: Mapping[str, str], words: Mapping[str, str]) -> Swap:
    """A name takes the place of "the Project Manager" whole; a word leaves the article."""
    new = {old.lower(): given for old, given in {**words, **names}.items()}
    if not new:
        return str

    def either(choices: Iterable[str]) -> str:
        return "|".join(map(re.escape, sorted(choices, key=len, reverse=True))) or "(?!)"

    pattern = re.compile(rf"\b(?:(?:the |our )?({either(names)})|({either(words)}))\b", re.I)
    return lambda text: pattern.sub(lambda x: new.get((x[1] or x[2]).lower(), x[0]), text)


def as_captions(text: str) -> str:
    """As a recogniser with no punctuation writes it."""
    return re.sub(r"[,.?!;:](?=\s|$)", "", text.lower())
