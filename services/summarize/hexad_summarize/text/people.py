"""Which speaker a name in the talk refers to."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from itertools import pairwise

from hexad_summarize.text.sentences import Sentence
from hexad_summarize.text.words import EMPTY, WORD, bare, word_set

_TITLES = word_set(
    """dr mr mrs ms mx prof professor nurse sister councillor councilor councilmember cllr chair
    mayor commissioner director judge speaker grad"""
)
MISHEARD = 0.8  # how alike a misheard name is to the real one, as difflib measures it


class People:
    """A meeting's speakers, and the names that they go by."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self.speakers = list(dict.fromkeys(s.speaker for s in sentences if s.speaker))
        self._lower = {w for s in sentences for w in WORD.findall(s.text) if w.islower()}
        self._aliases: dict[str, list[str]] = {}
        for speaker in self.speakers:
            for alias in aliases(speaker):
                self._aliases.setdefault(alias, []).append(speaker)

    def called(self, word: str) -> list[str]:
        """The speakers who go by this name, even if it is shortened or a little misheard."""
        key = bare(word)
        if key in self._aliases or len(key) < 3 or not self.could_be_a_name(word):
            return self._aliases.get(key, [])
        near = [alias for alias in self._aliases if alias.startswith(key)]
        near = near or get_close_matches(key, self._aliases, 1, MISHEARD)
        return list(dict.fromkeys(speaker for alias in near for speaker in self._aliases[alias]))

    def could_be_a_name(self, word: str) -> bool:
        """Whether it is written as one, and never as an ordinary word."""
        name = word.partition("'")[0]
        ordinary = bare(word) in EMPTY or bare(word) in self._lower or bare(word) in _TITLES
        return name.isalpha() and name[0].isupper() and not name.isupper() and not ordinary

    def names_a_speaker(self, text: str) -> bool:
        """Whether the text has a speaker's name or role in it."""
        said = WORD.findall(text)
        pairs = (f"{a} {b}".lower() for a, b in pairwise(said))
        names = (bare(word) for word in said if not word.islower() and bare(word) not in EMPTY)
        return any(name in self._aliases for name in (*names, *pairs))


def aliases(speaker: str) -> set[str]:
    """In lower case: "Dr. Ann Lee (Acme)" is also called Ann Lee, Ann and Lee."""
    name = re.sub(r" ?(?:[(|\[@/]| - ).*", "", speaker).lower()
    name = " ".join(reversed(name.split(", ")))
    words = [word for word in re.split(r"[ .]+", name) if word and word not in _TITLES]
    parts = [*words[:1], *words[-1:], " ".join(words), " ".join(words[:2]), name]
    return {part for part in parts if len(part) > 1 and not part.isdigit()}
