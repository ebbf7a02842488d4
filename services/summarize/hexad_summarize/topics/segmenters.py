"""The paper's four ways of cutting a meeting into sections that a summariser can read whole."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import numpy as np

from hexad_summarize.text.sentences import Sentence

Embed = Callable[[Sequence[str]], np.ndarray]  # a unit vector for each text


def linear(sizes: Sequence[int], most: int) -> list[range]:
    """As many sentences as fit, whoever is speaking."""
    return _fill([range(n, n + 1) for n in range(len(sizes))], sizes, most)


def by_turn(sentences: Sequence[Sentence], sizes: Sequence[int], most: int) -> list[range]:
    return _fill(list(_turns(sentences, sizes, most)), sizes, most)


def by_cosine(
    sentences: Sequence[Sentence],
    sizes: Sequence[int],
    most: int,
    embed: Embed,
    threshold: float,
    *,
    whole_section: bool,
) -> list[range]:
    """A turn also starts a section if it is unlike the last turn, or unlike the whole section."""

    def text(part: range) -> str:
        return " ".join(f"{sentences[n].speaker or ''} {sentences[n].text}" for n in part)

    turns = list(_turns(sentences, sizes, most))
    vectors = embed([text(turn) for turn in turns])

    def alike(section: range, turn: int) -> bool:
        before = embed([text(section)])[0] if whole_section else vectors[turn - 1]
        return bool(before @ vectors[turn] > threshold)

    return _fill(turns, sizes, most, alike)


def _turns(sentences: Sequence[Sentence], sizes: Sequence[int], most: int) -> Iterator[range]:
    """A turn that is too long is cut between sentences; the paper lets it overflow."""
    for _, turn in groupby(range(len(sentences)), lambda n: sentences[n].speaker):
        yield from _fill([range(n, n + 1) for n in turn], sizes, most)


def _fill(
    parts: Sequence[range],
    sizes: Sequence[int],
    most: int,
    alike: Callable[[range, int], bool] = lambda *_: True,
) -> list[range]:
    sections: list[range] = []
    used = 0
    for index, part in enumerate(parts):
        size = sum(sizes[part.start : part.stop])
        if sections and used + size <= most and alike(sections[-1], index):
            sections[-1], used = range(sections[-1].start, part.stop), used + size
        else:
            sections.append(part)
            used = size
    return sections
