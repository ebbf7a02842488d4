"""Our own segmenter: cut where the vocabulary and the speakers change, and a topic is announced."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from hexad_summarize.detection import cues
from hexad_summarize.text import words
from hexad_summarize.text.sentences import Sentence

MOST_BLOCKS = 480  # places to cut, so that a long meeting costs no more than this
MOST_TERMS = 4000
FEWEST_WORDS = 35
ANNOUNCED = 0.12  # the weight of the detector's logit that a topic opens, against cohesion


def usual_count(word_count: int) -> int:
    """Four for a quarter of an hour, ten for an hour, fifteen for three."""
    return max(1, round(word_count**0.38 / 3.2))


def by_topic(sentences: Sequence[Sentence], opens: np.ndarray, count: int | None) -> list[range]:
    """The cuts that maximise the summed length of the sections' TF-IDF vectors."""
    lengths = np.array([sentence.length for sentence in sentences])
    total, edges = int(lengths.sum()), _blocks(sentences, opens)
    count = count or usual_count(total)
    mass = np.concatenate([[0], lengths.cumsum()])[edges]
    span = mass[None] - mass[:, None]
    allowed = (span >= max(FEWEST_WORDS, 0.3 * total / count)) & (span <= 2.2 * total / count)
    if total < 2 * FEWEST_WORDS or not allowed.any():
        return [range(len(sentences))]
    cohesion = _cohesion(sentences, edges)
    # On this scale, cutting the meeting into even parts of unrelated words gains about 1 a cut.
    cohesion *= 4 * count / (cohesion[0, -1] * np.sqrt(count) + 1e-9)
    gain = np.where(allowed, cohesion, -np.inf)
    # A short meeting has too few words to go by. In a long one they do better alone.
    gain[1:-1] += 0 if cues.is_long(sentences) else ANNOUNCED * opens[edges[1:-1], None]
    best, choices = gain[0], []
    for _ in range(count - 1):
        totals = best[:, None] + gain
        if np.isfinite(best[-1]) and not np.isfinite(totals[:, -1]).any():
            break
        choices.append(totals.argmax(0))
        best = totals.max(0)
    if not np.isfinite(best[-1]):
        return [range(len(sentences))]
    cuts = [len(edges) - 1]
    for choice in reversed(choices):
        cuts.append(choice[cuts[-1]])
    return [range(a, b) for a, b in pairwise([0, *edges[cuts[::-1]].tolist()])]


def _blocks(sentences: Sequence[Sentence], opens: np.ndarray) -> np.ndarray:
    """In each stretch, the sentence likeliest to open a topic; and the two ends."""
    step = -(-len(sentences) // MOST_BLOCKS)
    starts = range(1, len(sentences), step)
    return np.array([0, *(n + int(opens[n : n + step].argmax()) for n in starts), len(sentences)])


def _cohesion(sentences: Sequence[Sentence], edges: np.ndarray) -> np.ndarray:
    """For each pair of edges, the length of the sum of the blocks' vectors between them."""
    bags = []
    for start, stop in pairwise(edges):
        bag: Counter[str] = Counter()
        for sentence in sentences[start:stop]:
            terms = words.content(sentence.text)
            bag.update(terms)
            bag[f"@{sentence.speaker}"] += len(terms) // 4
        bags.append(+bag)
    spread = Counter(term for bag in bags for term in bag)
    columns = {term: n for n, (term, _) in enumerate(spread.most_common(MOST_TERMS))}
    vectors = np.zeros((len(edges), len(columns)))
    for row, bag in zip(vectors[1:], bags, strict=True):
        for term in bag.keys() & columns.keys():
            row[columns[term]] = np.sqrt(bag[term]) * np.log(len(bags) / spread[term])
    sums = vectors.cumsum(0)
    products = sums @ sums.T
    own = products.diagonal()
    return np.sqrt(np.maximum(own[:, None] + own - 2 * products, 0))
