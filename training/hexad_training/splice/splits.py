"""Divide loci into training, tuning and test sets that share no group and no junction."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from safetensors.numpy import load, save

from hexad.errors import BadInput, unknown
from hexad.models.store import Bundle
from hexad_splice.formats.gtf import plain
from hexad_training.splice.data import Dataset
from hexad_training.splice.loci import Locus

TEST_SHARE, TUNE_SHARE = 0.15, 0.08  # of the sites
FEWEST_EXONS = 50
SEEN = "seen.safetensors"


@dataclass(frozen=True)
class Split:
    """Loci for training, validation and testing, and the lone exons that also train."""

    train: list[Locus]
    exons: list[Locus]
    tune: list[Locus]
    test: list[Locus]
    seen: set[int]  # fingerprints of all that the model learns from
    words: str


def seen_by(bundle: Bundle | None) -> set[int]:
    return set(load(bundle.read(SEEN))["junctions"].tolist()) if bundle else set()


def seen_file(marks: Iterable[int]) -> dict[str, bytes]:
    return {SEEN: save({"junctions": np.array(sorted(marks), np.uint32)})}


def fingerprints(loci: Iterable[Locus]) -> set[int]:
    return {mark for locus in loci for mark in locus.fingerprints}


def named_groups(names: str, groups: Iterable[str]) -> set[str]:
    known = {plain(group): group for group in groups}
    wanted = [name.strip() for name in names.split(",")]
    for name in wanted:
        if plain(name) not in known:
            raise BadInput(unknown("group", name, list(known.values())[:50]))
    return {known[plain(name)] for name in wanted}


def describe(loci: Sequence[Locus]) -> str:
    groups = sorted({locus.group for locus in loci})
    names = ", ".join(groups) if len(groups) <= 6 else f"{len(groups)} groups"
    sites = sum(len(positions) for locus in loci for positions in locus.sites.values())
    return f"{names} ({len(loci):,} genes, {sites:,} sites)"


def unseen(loci: Sequence[Locus], seen: Collection[int]) -> tuple[list[Locus], str]:
    """The loci that share no junction with what a model learnt from, and those in words."""
    fresh = [locus for locus in loci if not any(mark in seen for mark in locus.fingerprints)]
    if not fresh:
        raise BadInput("the model learnt from every gene that was to be scored; give it others")
    words = describe(fresh)
    if left_out := len(loci) - len(fresh):
        words += f", leaving out {left_out:,} that share a junction with its training data"
    return fresh, words


def split(
    data: Dataset, test: str | None, tune: str | None, seed: int, inherited: set[int]
) -> Split:
    """`inherited` holds the fingerprints of what a base model learnt from."""
    sizes: Counter[str] = Counter()
    for locus in data.genes:
        sizes[locus.group] += len(locus.exons)
    if len(sizes) < 3:
        raise BadInput(
            f"training, tuning and testing each need a {data.grouped_by} of their own, and only "
            f"{len(sizes)} have spliced genes; add more, or cut the genes into records"
        )
    fresh = {x.group for x in data.genes if not x.fingerprints & inherited}
    tested, tuned = held_out(sizes, test, tune, seed, fresh)
    train, tuning, testing = (
        [x for x in data.genes if x.group in g]
        for g in (set(sizes) - tested - tuned, tuned, tested)
    )
    if (count := sum(len(locus.exons) for locus in train)) < FEWEST_EXONS:
        raise BadInput(
            f"{count} exons are left to train on, and it takes {FEWEST_EXONS}; add genes"
        )

    held_groups, taken = {plain(g) for g in tested | tuned}, fingerprints(tuning + testing)
    exons = [
        x for x in data.exons if plain(x.group) not in held_groups and not x.fingerprints & taken
    ]
    seen = inherited | fingerprints(train + exons + tuning)
    testing, tested_words = unseen(testing, seen)
    words = (
        f"by {data.grouped_by}: trained on {describe(train)}"
        + (f" and {len(exons):,} exons from tables" if exons else "")
        + f"; calibrated on {describe(tuning)}; scored inside the transcripts of {tested_words}"
    )
    return Split(evened(train), exons, tuning, testing, seen, words)


def held_out(
    sizes: Counter[str],
    test: str | None,
    tune: str | None,
    seed: int,
    fresh: Collection[str] = (),
) -> tuple[set[str], set[str]]:
    """The test and the tuning groups, named or else drawn: from the `fresh` ones, if any."""
    tested, tuned = (named_groups(names, sizes) if names else set() for names in (test, tune))
    if tested & tuned:
        raise BadInput(f"{min(tested & tuned)} cannot be in both test and tune")
    free = np.random.default_rng(seed).permutation(sorted(set(sizes) - tested - tuned)).tolist()
    missing = [(x, share) for x, share in ((tested, TEST_SHARE), (tuned, TUNE_SHARE)) if not x]
    if len(free) <= len(missing):
        raise BadInput("test and tune leave nothing to train on; name fewer groups")
    for index, (chosen, share) in enumerate(missing):
        # Keep the largest groups back: one for training, and one for a set still to be drawn.
        kept = sorted(free, key=sizes.__getitem__)[index - len(missing) :]
        spare = [group for group in free if group not in kept]
        if chosen is tested and 0 < len(fresh) < len(sizes):
            spare = [group for group in free if group in fresh][: len(free) - 2] or spare
        chosen |= _draw(spare, sizes, share * sizes.total())
        free = [group for group in free if group not in chosen]
    return tested, tuned


def evened(genes: Sequence[Locus]) -> list[Locus]:
    """The genes of a species with few exons are repeated, by the root of how far it lags."""
    sizes: Counter[str] = Counter()
    for locus in genes:
        sizes[locus.species] += len(locus.exons)
    most = max(sizes.values())
    return [x for x in genes for _ in range(min(round((most / sizes[x.species]) ** 0.5), 5))]


def _draw(groups: Sequence[str], sizes: Counter[str], wanted: float) -> set[str]:
    """Groups in turn while they fit; if that gives too little, also the smallest of the rest."""
    chosen, total = set(), 0
    for group in groups:
        if total + sizes[group] <= wanted * 1.25 and total < wanted:
            chosen.add(group)
            total += sizes[group]
    rest = sorted((group for group in groups if group not in chosen), key=sizes.__getitem__)
    return chosen if total >= wanted / 4 else chosen | set(rest[:1])
