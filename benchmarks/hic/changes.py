"""hic-changes: its false changes on real maps, and its power on simulated ones beside cooltools.

python -m benchmarks.hic.changes

cooltools has no test of change. Its rival here is the difference of its insulation scores at the
boundaries that it calls in either map, at the best of three windows: as robust z-scores with
Benjamini and Hochberg's correction, and with the best threshold, which only the truth can tell.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import DATA
from benchmarks.hic.accuracy import peer_says
from hexad.files import Source
from hexad.models.loaded import no_progress
from hexad.models.store import Store
from hexad_hic.changes.compare import compare
from hexad_hic.changes.schemas import CHANGES, ChangeOptions
from hexad_hic.changes.statistics import ChangeConfig, p_values, q_values
from hexad_hic.formats.files import MapFile, single_resolution
from hexad_hic.matrix.bins import Bins
from hexad_hic.matrix.maps import InMemoryMap, Map, Pixels
from hexad_training.hic.changes import near_diagonal, thinned
from tests.support.simulated_hic import RESOLUTION as R
from tests.support.simulated_hic import insulated, pixels, write_cool

CONFIG, RANDOM = ChangeConfig.of(Store().open("hic-changes")), np.random.default_rng(0)
SIZE, CHROMOSOMES, WINDOWS = 1200, 10, (3, 5, 10)
DEPTHS = ((200, 100), (60, 60), (60, 20))  # contacts in a pixel on the diagonal, in each map


def opened(path: Path) -> Map:
    found = MapFile(Source.of(path)).open_resolutions(None, None, None)
    return found.open(min(found.maps))


def tested(maps: list[Map], config: ChangeConfig = CONFIG, **options: object) -> list:
    files, names = list(map(single_resolution, maps)), [str(n) for n in range(len(maps))]
    return compare(files, names, ChangeOptions(**options), config, no_progress).boundaries


def show_false(name: str, rows: list) -> None:
    print(f"  {name:58}{sum(x.change != 'none' for x in rows):5} of {len(rows):,}", flush=True)


def real(data: Path) -> None:
    print("Changed boundaries where there are none, at 5%")
    sampling_only = CONFIG.model_copy(update={"variation": 0, "relative_variation": 0})
    for pattern in ("gm12878_chr22*.cool", "hepg2*.cool"):
        pair = list(map(opened, sorted((data / "tads").glob(pattern))))
        show_false(f"replicates {pattern}", tested(pair))
        show_false("  if only sampling noise were allowed for", tested(pair, sampling_only))
        second = thinned(pair[1], near_diagonal(pair[1], ChangeOptions()), 0.1, RANDOM)
        show_false("  the second thinned to a tenth", tested([pair[0], second]))
    paths = [*(data / "tads").glob("*.cool"), *(data / "series").glob("[hm]*/*.cool")]
    maps = [(x, near_diagonal(x, ChangeOptions())) for x in map(opened, sorted(paths))]
    for share in (0.5, 0.2, 0.05):
        copies, halves = [], []
        for whole, kept in maps:
            part = thinned(whole, kept, share, RANDOM)
            rest = kept.counts - part.pixels(0, whole.bins.total, 0).counts
            copies += tested([whole, part])
            halves += tested([InMemoryMap("", whole.bins, kept._replace(counts=rest)), part])
        show_false(f"{len(maps)} maps against {share:.0%} of their own contacts", copies)
        show_false("  that part against the rest", halves)
    rows = tested([opened(x) for x in sorted((data / "series").glob("hct116*/*.cool"))])
    print("HCT116, as cohesin returns:", {x: sum(y.change == x for y in rows) for x in CHANGES})


def planted() -> tuple[dict[int, float], dict[int, float], np.ndarray]:
    """Strengths before and after, and the fifth that change: wholly, or 1.5-fold."""
    at = np.cumsum(RANDOM.integers(8, 30, SIZE))
    at = at[at < SIZE - 8]
    before = RANDOM.uniform(1, 1.5, len(at))
    after, chosen = before.copy(), RANDOM.permutation(len(at))[: len(at) // 5]
    before[chosen[::4]] = after[chosen[1::4]] = 0
    after[chosen[2::4]] += np.log2(1.5)
    after[chosen[3::4]] -= np.log2(1.5)
    return dict(zip(at, before, strict=True)), dict(zip(at, after, strict=True)), at[chosen]


def library(strengths: dict[int, float], depth: float, variation: float = 0.04) -> np.ndarray:
    varied = {at: x and x + RANDOM.normal(0, variation) for at, x in strengths.items()}
    return insulated(varied, SIZE, depth, RANDOM)


def in_memory(matrix: np.ndarray) -> Map:
    return InMemoryMap("", Bins({"chr1": SIZE * R}, R), Pixels(*pixels(matrix).values.T))


def outcome(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Count the changes found within two bins, those planted, the false calls, and all calls."""
    near = abs(np.reshape(found, (-1, 1)) - truth) <= 2
    return np.array([near.any(0).sum(), len(truth), (~near.any(1)).sum(), len(near)])


def ours(matrices: list[np.ndarray], truth: np.ndarray, **options: object) -> np.ndarray:
    rows = tested(list(map(in_memory, matrices)), **options)
    return outcome([x.position // R for x in rows if x.change != "none"], truth)


def show_power(name: str, counts: np.ndarray) -> None:
    found, truths, false, calls = counts
    print(f"  {name:44}{found / truths:6.1%} of {truths}, {false / max(calls, 1):6.1%} false")


def theirs(differences: list[np.ndarray], truths: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """The outcomes of z-scores and of the best threshold, for rows of a bin and its difference."""
    at = np.hstack([x[:, 0] + n * SIZE for n, x in enumerate(differences)])
    truth = np.hstack([x + n * SIZE for n, x in enumerate(truths)])
    values = np.hstack([x[:, 1] for x in differences])
    values = abs(values - np.median(values))
    tested = outcome(at[q_values(p_values(values / (1.4826 * np.median(values)))) <= 0.05], truth)
    every = (outcome(at[values >= x], truth) for x in [*values, np.inf])
    return tested, max((x for x in every if x[2] <= 0.05 * x[3]), key=lambda x: x[0])


def simulated(folder: Path) -> None:
    for depths in DEPTHS:
        print(f"Planted changes found, in simulated maps of depths {depths}")
        own, paths, truths = 0, [], []
        for number in range(CHROMOSOMES):
            *strengths, truth = planted()
            pair = list(map(library, strengths, depths))
            own, truths = own + ours(pair, truth), [*truths, truth]
            near = (np.tril(x, 100) for x in pair)  # all that cooltools needs, and quicker
            paths += [write_cool(folder / f"{number}-{n}.cool", x) for n, x in enumerate(near)]
        show_power("Hexad", own)
        answers = peer_says("differences", ",".join(str(R * x) for x in WINDOWS), *paths)
        rivals = [theirs(list(map(np.array, each)), truths) for each in answers]
        for name, each in zip(
            ("z-scores", "best threshold"), zip(*rivals, strict=True), strict=True
        ):
            show_power(f"cooltools, {name}", max(each, key=lambda x: x[0]))
    print("Libraries that vary five times as much, at depth 100")
    for count in (1, 2, 3):
        own = 0
        for _ in range(CHROMOSOMES):
            *strengths, truth = planted()
            maps = [library(x, 100, 0.2) for x in strengths for _ in range(count)]
            own += ours(maps, truth, conditions=["a"] * count + ["b"] * count)
        show_power(f"Hexad, {count} of each condition", own)


if __name__ == "__main__":
    real(DATA / "hic")
    with TemporaryDirectory() as scratch:
        simulated(Path(scratch))
