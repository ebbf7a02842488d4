"""How text is laid out for the parser's encoder.

There is a left side and a right side. The right attends to the left, but the left only to itself,
so it is encoded once however many right sides are tried after it.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from tokenizers import Tokenizer

from hexad_generation.parsing.spacing import tidy

Ids = list[int]
Rows = TypeVar("Rows")
START, HEIGHT = -2, -1  # the encoder's outputs for a token, after one for each class
WINDOW, CONTEXT = 128, 24  # tokens on the right and the left when running text is read


class Tokens(NamedTuple):
    ids: Ids
    places: np.ndarray  # where each begins in the text as it was given
    opens: np.ndarray  # whether a unit could begin with it

    def at(self, places: Sequence[int]) -> np.ndarray:
        """The token that begins at each place, or the next one, or else the last."""
        return np.searchsorted(self.places, places).clip(0, len(self.ids) - 1)

    def cut(self, firsts: list[int]) -> list[Ids]:
        return [self.ids[a:b] for a, b in zip(firsts, [*firsts[1:], None], strict=True)]


class Framer:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._first, self._last = tokenizer.encode("").ids

    def ids(self, text: str) -> Ids:
        return self._tokenizer.encode(tidy(text)[0], add_special_tokens=False).ids

    def tokens(self, text: str) -> Tokens:
        tidied, places = tidy(text)
        encoded = self._tokenizer.encode(tidied, add_special_tokens=False)
        starts = [start + (tidied[start] == " ") for start, _ in encoded.offsets]
        opens = [
            start > previous and (not start or _parts(tidied[start - 1], tidied[start]))
            for previous, start in zip([-1, *starts], starts, strict=False)
        ]
        return Tokens(encoded.ids, places[np.array(starts, int)], np.array(opens, bool))

    def left(self, ids: Ids) -> Ids:
        return [self._first, *ids, self._last]

    def right(self, ids: Ids) -> Ids:
        return [self._last, *ids, self._last]


def _parts(before: str, after: str) -> bool:
    """Without a space, only a bracket or a dash can part two units."""
    return before == " " or after in "([—" or (before in ")]—–" and after.isalnum())  # noqa: RUF001


def ends(ids: Ids, most: int) -> Ids:
    """Of a long unit, the opening and the close, which are what tie it to others."""
    return ids if len(ids) <= most else ids[: most - most // 3] + ids[-(most // 3) :]


def layout(left: int, rights: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """For one left side and then each right side: the positions, and which tokens each sees."""
    side = np.repeat(np.arange(len(rights) + 1), [left, *rights])
    positions = np.concatenate([np.arange(left), *(left + np.arange(size) for size in rights)])
    return positions, (side[:, None] == side) | (side == 0)


def pooled(right: Rows) -> Rows:
    """A relation's logits from a right side's outputs, in NumPy or Torch."""
    return (right[0, :START] + right[:, :START].mean(0)) / 2  # type: ignore[index]
