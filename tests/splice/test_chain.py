from itertools import combinations, pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hexad_splice.scanner.chain import AT_EDGE, SHORTEST_INTRON, Links, exon_chances, move_chances


def by_listing_every_chain(links):
    chances = np.zeros(len(links.start))
    for owner in set(links.owner):
        exons = sorted(np.flatnonzero(links.owner == owner), key=lambda exon: links.start[exon])
        total = 0
        for chain in (c for size in range(len(exons) + 1) for c in combinations(exons, size)):
            if all(links.start[b] - links.end[a] >= SHORTEST_INTRON for a, b in pairwise(chain)):
                weight = np.linalg.multi_dot([AT_EDGE, *links.moves[list(chain)], AT_EDGE])
                chances[list(chain)] += weight
                total += weight
        chances[exons] /= total
    return chances


@given(st.integers(0, 10**6), st.integers(1, 9))
def test_chances_equal_the_sum_over_all_chains(seed, count):
    random = np.random.default_rng(seed)
    start = random.integers(-5, 25, count) * 10
    moves = np.exp(random.normal(-2, 3, (count, 6, 6))).astype(np.float32)
    links = Links(
        random.integers(0, 2, count), start, start + random.integers(1, 8, count) * 10, moves
    )
    np.testing.assert_allclose(exon_chances(links), by_listing_every_chain(links), rtol=1e-6)
    np.testing.assert_allclose(move_chances(links).sum((1, 2)), exon_chances(links), rtol=1e-6)


def test_thousands_of_certain_exons_do_not_overflow():
    start = np.arange(5_000) * 200
    moves = np.full((5_000, 6, 6), 1e12, np.float32)
    np.testing.assert_allclose(
        exon_chances(Links(start * 0, start, start + 100, moves)), 1, rtol=1e-4
    )
