"""How text is laid out for the parser's encoder.

There is a left side and a right side. The right attends to the left, but the left only to itself,
so it is encoded once however many right sides are tried after it.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from tokenizers import Tokenizer

from hexad_generation.parsing.spacing import normalise_spacing

Ids = list[int]
Rows = TypeVar("Rows")
START, SPLIT = -2, -1  # after the class logits: a token's unit-start logit and split score
WINDOW, CONTEXT = 128, 24  # tokens on the right and the left when running text is read


class Tokens(NamedTuple):
    """A text's token ids, with each one's character offset and whether a unit can start there."""

    ids: Ids
    offsets: np.ndarray  # where each begins in the text as it was given
    can_start: np.ndarray  # whether a unit could begin with it

    def at(self, offsets: Sequence[int]) -> np.ndarray:
        """Return the index of the token at or after each character offset, or else of the last."""
        return np.searchsorted(self.offsets, offsets).clip(0, len(self.ids) - 1)

    def cut(self, firsts: list[int]) -> list[Ids]:
        """Split the ids into units, given each unit's first token."""
        return [self.ids[a:b] for a, b in zip(firsts, [*firsts[1:], None], strict=True)]


class PairTokenizer:
    """Tokenises text for the encoder, and adds the special tokens of each side of a pair."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._first, self._last = tokenizer.encode("").ids

    def ids(self, text: str) -> Ids:
        """Return a text's token ids, without special tokens."""
        return self._tokenizer.encode(normalise_spacing(text)[0], add_special_tokens=False).ids

    def tokens(self, text: str) -> Tokens:
        """Tokenise a text, keeping offsets into it as it was given."""
        normalised, offsets = normalise_spacing(text)
        encoded = self._tokenizer.encode(normalised, add_special_tokens=False)
        starts = [start + (normalised[start] == " ") for start, _ in encoded.offsets]
        can_start = [
            start > previous
            and (not start or _is_word_boundary(normalised[start - 1], normalised[start]))
            for previous, start in zip([-1, *starts], starts, strict=False)
        ]
        return Tokens(encoded.ids, offsets[np.array(starts, int)], np.array(can_start, bool))

    def left(self, ids: Ids) -> Ids:
        """Return ids as a left side: [CLS] ids [SEP]."""
        return [self._first, *ids, self._last]

    def right(self, ids: Ids) -> Ids:
        """Return ids as a right side: [SEP] ids [SEP]."""
        return [self._last, *ids, self._last]


def _is_word_boundary(before: str, after: str) -> bool:
    """Without a space, only a bracket or a dash can part two units."""
    return before == " " or after in "([—" or (before in ")]—–" and after.isalnum())  # noqa: RUF001


def truncate_middle(ids: Ids, most: int) -> Ids:
    """Keep `most` tokens of a long unit: its start and end, which tie it to other units."""
    return ids if len(ids) <= most else ids[: most - most // 3] + ids[-(most // 3) :]


def layout(left: int, rights: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return position ids and the attention mask, [token, token], for sides of these lengths."""
    side = np.repeat(np.arange(len(rights) + 1), [left, *rights])
    positions = np.concatenate([np.arange(left), *(left + np.arange(size) for size in rights)])
    return positions, (side[:, None] == side) | (side == 0)


def relation_logits(right: Rows) -> Rows:
    """Pool a right side's outputs, [token, output], into relation logits, in NumPy or Torch."""
    return (right[0, :START] + right[:, :START].mean(0)) / 2  # type: ignore[index]
