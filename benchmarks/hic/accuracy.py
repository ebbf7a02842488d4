"""hic-tads against cooltools' insulation, and our HiCRep against the hicrep package.

python -m benchmarks.hic.accuracy

On real maps cooltools keeps its strongest boundaries, as many as Hexad called. Its boundaries are
bins, so they stand at the bin's middle beside peaks, and at its start beside other boundaries.
"""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import DATA, HERE, peer
from benchmarks.hic.speed import COOLTOOLS
from hexad.files import Source
from hexad.models.loaded import Model, no_progress
from hexad.models.store import Store
from hexad_hic.forecast.cool import write_cool
from hexad_hic.forecast.scores import WIDTH, hicrep
from hexad_hic.formats.files import MapFile
from hexad_hic.inputs import ContactMap
from hexad_hic.matrix.bins import Span
from hexad_hic.matrix.maps import Map
from hexad_hic.tads.schemas import TadOptions
from hexad_training.hic import agreement
from hexad_training.hic.agreement import Points

WINDOWS = (3, 5, 10, 25)  # bins
CALLER = Model(Store().open("hic-tads")).task


def peer_says(*arguments: object) -> object:
    command = [peer(*COOLTOOLS) / "python", HERE / "hic" / "peer.py", *map(str, arguments)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def opened(path: Path, size: int) -> tuple[Map, Span]:
    found = MapFile(Source.of(path)).open_resolutions("sim", size, None).open(size)
    return found, found.bins.span(next(iter(found.bins.lengths)))


def ours(path: Path, **options: object) -> Points:
    given = ContactMap(file=MapFile(Source.of(path)))
    (called,) = CALLER.predict([given], TadOptions(**options), no_progress)
    domains = agreement.intervals((x.chrom, x.start, x.end) for x in called.domains)
    return agreement.boundaries(domains)


def count(points: Points) -> int:
    return sum(map(len, points.values()))


def theirs(path: Path, size: int, most: int | None) -> list[Points]:
    """The middles of its boundary bins, for each window; by its own threshold if not `most`."""
    found, span = opened(path, size)
    with TemporaryDirectory() as folder:
        copy = Path(folder, "copy.cool")
        write_cool(copy, found, [span], lambda _: found.band(span, 1), {}, {})
        ranked = peer_says("insulation", copy, *(size * window for window in WINDOWS))
    kept = (rows[:most] if most else [x for x in rows if x[2]] for rows in ranked.values())
    listed = (agreement.intervals((chrom, at, at) for chrom, at, _ in rows) for rows in kept)
    return [{chrom: ends[:, 0] for chrom, ends in x.items()} for x in listed]


def starts(middles: Points, size: int) -> Points:
    return {chrom: at - size / 2 for chrom, at in middles.items()}


def show(name: str, scores: list[float]) -> None:
    print(f"{name:58}" + "".join(f"{score:8.3f}" for score in scores), flush=True)


def simulated(folder: Path) -> None:
    for group in ("sim1", "sim2"):
        rows, paper = [], []
        for path in sorted(folder.glob(f"noise*_{group}.txt.gz")):
            bed = Source.of(str(path).replace(".txt.gz", ".truth.bed"))
            truth, asked = agreement.boundaries(agreement.read_bed(bed)), {"chrom": "sim"}
            peers = [starts(x, 40_000) for x in theirs(path, 40_000, None)]
            own = ours(path, resolution=40_000, **asked)
            rows.append([agreement.f1(x, truth, 40_000) for x in [own, *peers]])
            clustered = ours(path, resolution=40_000, method="scanchip-p", **asked)
            paper.append(agreement.f1(clustered, truth, 40_000))
        show(f"F1, {len(rows)} maps {group}", list(np.mean(rows, 0)))
        show("  the worst of them", list(np.min(rows, 0)))
        show("  ScanChIP-P", [np.mean(paper)])


def real(paths: list[Path], size: int, peaks: Path) -> None:
    calls = [[own := ours(path), *theirs(path, size, count(own))] for path in paths]
    sites = agreement.read_bed(Source.of(peaks))
    for path, found in zip(paths, calls, strict=True):
        scores = [agreement.enrichment(x, sites, size) for x in found]
        show(f"CTCF, {path.stem}, {count(found[0])} boundaries", scores)
    if len(paths) == 2:
        show("  their agreement", [agreement.f1(a, b, size) for a, b in zip(*calls, strict=True)])
        a, b = (found.band(span, WIDTH) for found, span in (opened(x, size) for x in paths))
        print(f"  HiCRep {hicrep(a, b):.6f}; the package's {peer_says('hicrep', *paths)[0]:.6f}")


def hichip(folder: Path, peaks: Path) -> None:
    sites = agreement.read_bed(Source.of(peaks))
    for balance in ("false", "true", "hichip"):
        a, b = (ours(x, resolution=40_000, balance=balance) for x in folder.glob("*ValidPairs.gz"))
        enriched = np.mean([agreement.enrichment(x, sites, 40_000) for x in (a, b)])
        name = f"HiChIP, balance={balance}, {count(a)} and {count(b)}: agreement, CTCF"
        show(name, [agreement.f1(a, b, 40_000), enriched])


if __name__ == "__main__":
    data = DATA / "hic"
    maps, ctcf = data / "tads", data / "tads" / "gm12878_ctcf.bed"
    print(f"{'':58}   Hexad" + "".join(f"{f'{x} bins':>8}" for x in WINDOWS))
    simulated(data / "simulated")
    real(sorted(maps.glob("hepg2*.cool")), 20_000, maps / "hepg2_ctcf_chr17.narrowPeak")
    real(sorted(maps.glob("gm12878_chr22*.cool")), 50_000, ctcf)
    real([maps / "gm12878_chr20_25kb.cool"], 25_000, ctcf)
    real([maps / "gm12878_chr2_40kb.cool"], 40_000, ctcf)
    hichip(data / "hichip", ctcf)
