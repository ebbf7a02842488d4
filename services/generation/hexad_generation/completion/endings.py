"""Where a unit that is being written ends, and how much of it is safe to send."""

import re
from collections.abc import Callable, Sequence

from hexad_generation.completion.schemas import Decoding
from hexad_generation.completion.vocabulary import FULL_STOP

LOOKAHEAD = 3  # words that must be begun after a place before the segmenter judges it
_MAYBE_SHORTENED = re.compile(r"(?:\d|\b[^\W\d]|\b[A-ZÁÉÍÓÚ]\w{0,3}|\b(?:vs|etc))\.$")
_BETWEEN = re.compile(r"[\s,;:—–]|--| -")  # noqa: RUF001


def words(text: str) -> int:
    return len(re.findall(r"\S*\w\S*", text))


class Ending:
    """A unit ends at a full stop, or where the segmenter starts another.

    The second counts only where the language model could have put a full stop, so that a
    completion does not break off at "but he said" or "because the people".
    """

    def __init__(self, options: Decoding, starts_unit: Callable[[str, int], bool]) -> None:
        self._options, self._starts_unit = options, starts_unit
        self._places: list[int] = []

    def could_end(self, text: str) -> None:
        if self._options.stop_at_unit_end and words(text[-1:]):
            self._places.append(len(text))

    def settled(self, text: str) -> str:
        """What will stay whatever comes next. Closing marks wait, as they may change."""
        return text[: min([*self._places, len(text)])].rstrip(" ,;:.—–-")  # noqa: RUF001

    def find(self, text: str, *, last: bool) -> str | None:
        """The whole unit, if it has ended. `last` says that no more will be written."""
        options, stopped = self._options, FULL_STOP.search(text) and words(text)
        sure = stopped and options.stop_at_full_stop and not _MAYBE_SHORTENED.search(text)
        if stopped and not sure and (options.stop_at_full_stop or options.stop_at_unit_end):
            self._places.append(len(text))
        while self._places and (rest := text[(place := self._places[0]) :]):
            if _BETWEEN.match(rest):
                if words(rest) < LOOKAHEAD and not (last or sure):
                    break
                if words(rest) and self._starts_unit(text, place):
                    return text[:place] if FULL_STOP.search(text[:place]) else f"{text[:place]}."
            del self._places[0]
        return text if sure or (last and stopped and options.stop_at_full_stop) else None


def before_stop(text: str, stops: Sequence[str], *, last: bool) -> tuple[str, bool]:
    """The text up to the first stop string, and whether there was one. The start of one waits."""
    if found := [text.index(stop) for stop in stops if stop and stop in text]:
        return text[: min(found)], True
    if last:
        return text, False
    near = range(max(0, len(text) - max(map(len, stops), default=0)), len(text))
    begun = (at for at in near if any(stop.startswith(text[at:]) for stop in stops))
    return text[: next(begun, len(text))], False
