"""Detect the end of the discourse unit being generated, and how much is safe to stream."""

import re
from collections.abc import Callable, Sequence

from hexad_generation.completion.schemas import CompletionOptions
from hexad_generation.completion.vocabulary import FULL_STOP

LOOKAHEAD = 3  # words that must be begun after a place before the segmenter judges it
_MAYBE_ABBREVIATION = re.compile(r"(?:\d|\b[^\W\d]|\b[A-ZÁÉÍÓÚ]\w{0,3}|\b(?:vs|etc))\.$")
_BETWEEN = re.compile(r"[\s,;:—–]|--| -")  # noqa: RUF001


def count_words(text: str) -> int:
    """Count the whitespace-separated words that have a letter or digit."""
    return len(re.findall(r"\S*\w\S*", text))


class UnitEndDetector:
    """A unit ends at a full stop, or where the segmenter starts another.

    The second counts only where the language model could have put a full stop, so that a
    completion does not break off at "but he said" or "because the people".
    """

    def __init__(self, options: CompletionOptions, starts_unit: Callable[[str, int], bool]) -> None:
        self._options, self._starts_unit = options, starts_unit
        self._candidates: list[int] = []

    def add_candidate(self, text: str) -> None:
        """Note that the language model could put a full stop after `text`."""
        if self._options.stop_at_unit_end and count_words(text[-1:]):
            self._candidates.append(len(text))

    def stable_prefix(self, text: str) -> str:
        """Return the prefix that no later token can change; closing punctuation is held back."""
        return text[: min([*self._candidates, len(text)])].rstrip(" ,;:.—–-")  # noqa: RUF001

    def find(self, text: str, *, last: bool) -> str | None:
        """Return the whole unit if it has ended, or else None.

        `last` says that no tokens follow.
        """
        options, stopped = self._options, FULL_STOP.search(text) and count_words(text)
        sure = stopped and options.stop_at_full_stop and not _MAYBE_ABBREVIATION.search(text)
        if stopped and not sure and (options.stop_at_full_stop or options.stop_at_unit_end):
            self._candidates.append(len(text))
        while self._candidates and (rest := text[(offset := self._candidates[0]) :]):
            if _BETWEEN.match(rest):
                if count_words(rest) < LOOKAHEAD and not (last or sure):
                    break
                if count_words(rest) and self._starts_unit(text, offset):
                    return text[:offset] if FULL_STOP.search(text[:offset]) else f"{text[:offset]}."
            del self._candidates[0]
        return text if sure or (last and stopped and options.stop_at_full_stop) else None


def cut_at_stop(text: str, stops: Sequence[str], *, last: bool) -> tuple[str, bool]:
    """Return the text before any stop string, and whether one was met.

    A partial match is held back.
    """
    if found := [text.index(stop) for stop in stops if stop and stop in text]:
        return text[: min(found)], True
    if last:
        return text, False
    near = range(max(0, len(text) - max(map(len, stops), default=0)), len(text))
    begun = (at for at in near if any(stop.startswith(text[at:]) for stop in stops))
    return text[: next(begun, len(text))], False
