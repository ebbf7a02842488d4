"""Find texts that are nearly the same and have different labels."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hexad_text_defense.words import WORD, cleaned

TABLES, BUCKET = 12, 128  # of locality-sensitive hashing; the rows in a bucket, on average
LARGEST_BLOCK = 1024  # rows that are compared with each other, so that time stays linear
LEAST_COSINE, LEAST_JACCARD = 0.6, 0.75  # of the embeddings, and then of character trigrams


def conflicts(texts: Sequence[str], labels: np.ndarray, meanings: np.ndarray) -> np.ndarray:
    """For each row, the number from 1 of its set of near-duplicates with unlike labels, or 0.

    Case, spacing and punctuation are ignored. `meanings` are the rows' centred embeddings.
    """
    plain = [" ".join(WORD.findall(cleaned(text).casefold())) or text for text in texts]
    pairs = [x for x in _candidates(meanings, labels) if _alike(plain[x[0]], plain[x[1]])]
    same: dict[str, list[int]] = {}
    for row, text in enumerate(plain):
        same.setdefault(text, []).append(row)
    for rows in same.values():
        if len(rows) > 1 and len(set(labels[rows])) > 1:
            pairs += [(rows[0], row) for row in rows[1:]]
    ends = np.array(pairs, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(pairs)), tuple(ends)), (len(texts), len(texts)))
    components = connected_components(graph, directed=False)[1]
    numbers, linked = np.zeros(len(texts), int), np.unique(ends)
    numbers[linked] = np.unique(components[linked], return_inverse=True)[1] + 1
    return numbers


def _candidates(meanings: np.ndarray, labels: np.ndarray) -> set[tuple[int, int]]:
    """Each row with its nearest of another label, in buckets made by random hyperplanes."""
    units = meanings / np.linalg.norm(meanings, axis=1, keepdims=True).clip(1e-9)
    bits = max(int(np.log2(len(units) / BUCKET)), 0)
    random, pairs = np.random.default_rng(0), set[tuple[int, int]]()
    for _ in range(TABLES if bits else 1):
        planes = random.standard_normal((units.shape[1], bits), np.float32)
        codes = (units @ planes > 0) @ 2 ** np.arange(bits)
        order = np.argsort(codes, kind="stable")
        for bucket in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
            for rows in np.array_split(bucket, -(-len(bucket) // LARGEST_BLOCK)):
                cosines = units[rows] @ units[rows].T * (labels[rows, None] != labels[rows])
                close = cosines.max(1) >= LEAST_COSINE
                found = np.sort([rows[close], rows[cosines.argmax(1)[close]]], 0)
                pairs |= set(zip(*found.tolist(), strict=True))
    return pairs


def _alike(first: str, second: str) -> bool:
    own, other = (
        {x[at : at + 3] for at in range(len(x) - 2)} for x in (f" {first} ", f" {second} ")
    )
    return len(own & other) >= LEAST_JACCARD * len(own | other)
