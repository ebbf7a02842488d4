"""How fast Hexad reads .hic files and pairs, against hictk. `benchmarks.hic.speed reading` runs it.

With the command `hictk` on the PATH, the rivals are its dump and its load. Without it they are the
same library through hictkpy, spared some of the work: the dump formats no text, and the load has
Arrow parse the pairs and pandas sum them, in one piece.
"""

import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import hictkpy
import numpy as np
import pandas as pd
import pyarrow.csv

from benchmarks.hic.genome import RESOLUTION
from hexad.files import Source
from hexad.runtime import cores
from hexad.runtime.parallel import parallel_map
from hexad_hic.formats.files import MapFile
from hexad_hic.matrix.bins import Bins
from hexad_hic.tads.caller import WIDTH

PAIRS = 5_000_000


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def read(path: Path) -> float:
    """Every chromosome's band, as the domain caller reads them."""
    found = MapFile(Source.of(path)).open_resolutions(None, RESOLUTION, None).open(RESOLUTION)
    spans = map(found.bins.span, found.bins.lengths)
    return sum(parallel_map(lambda x: found.band(x, WIDTH).sum(dtype=float), spans, cores()))


def write_pairs(path: Path, file: hictkpy.File, pixels: pd.DataFrame) -> None:
    """Draw reads from a map, in no order."""
    random, bins = np.random.default_rng(0), file.bins().to_df()
    drawn = pixels.sample(PAIRS, replace=True, weights="count", random_state=0)
    columns = {"readID": np.char.add("SRR1658570.", np.arange(PAIRS).astype(str))}
    for side in (1, 2):
        ids = drawn[f"bin{side}_id"].to_numpy()
        columns[f"chrom{side}"] = bins.chrom.to_numpy(str)[ids]
        columns[f"pos{side}"] = bins.start.to_numpy()[ids] + random.integers(1, RESOLUTION, PAIRS)
    for name, value in {"strand1": "+", "strand2": "-", "pair_type": "UU"}.items():
        columns[name] = np.full(PAIRS, value)
    sizes = "".join(f"#chromsize: {name} {size}\n" for name, size in file.chromosomes().items())
    with path.open("wb") as out:
        out.write(f"## pairs format v1.0\n{sizes}#columns: {' '.join(columns)}\n".encode())
        plain = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
        pyarrow.csv.write_csv(pyarrow.table(columns), out, plain)


def binned(path: Path, file: hictkpy.File) -> pd.DataFrame:
    sizes, names = file.chromosomes(), ["id", "chrom1", "pos1", "chrom2", "pos2", "a", "b", "type"]
    reads = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=len(sizes) + 2),
        pyarrow.csv.ParseOptions(delimiter="\t"),
        pyarrow.csv.ConvertOptions(include_columns=names[1:5], auto_dict_encode=True),
    ).to_pandas()
    offsets, ids = Bins(sizes, RESOLUTION).offsets, {}
    for side in (1, 2):
        origins = reads[f"chrom{side}"].map(offsets).astype(int)
        ids[f"bin{side}_id"] = origins + (reads[f"pos{side}"] - 1) // RESOLUTION
    return pd.DataFrame(ids).assign(count=1).groupby(list(ids), as_index=False).sum()


def compare(cool: Path, folder: Path) -> None:
    hictkpy.logging.setLevel("WARNING")
    file, hic, pairs = hictkpy.File(cool), folder / "map.hic", folder / "map.pairs"
    pixels, loaded = file.fetch().to_df(), folder / "loaded.cool"
    writer = hictkpy.hic.FileWriter(hic, file.chromosomes(), RESOLUTION, compression_lvl=3)
    writer.add_pixels(pixels)
    writer.finalize()
    write_pairs(pairs, file, pixels)
    command = shutil.which("hictk")

    def run(*words: object) -> None:
        subprocess.run([command, *map(str, words)], check=True, stdout=subprocess.DEVNULL)

    def dump() -> object:
        if command:
            return run("dump", hic, "--resolution", RESOLUTION)
        return hictkpy.File(hic, RESOLUTION).fetch().to_arrow()

    def load() -> object:
        loaded.unlink(missing_ok=True)
        if command:
            return run("load", "--format", "4dn", "--bin-size", RESOLUTION, pairs, loaded)
        writer = hictkpy.cooler.FileWriter(loaded, file.chromosomes(), RESOLUTION)
        writer.add_pixels(binned(pairs, file), sorted=True, validate=False)
        return writer.finalize()

    if read(hic) != read(cool):
        raise SystemExit("the .hic file and the cooler were read differently")
    rival = "hictk" if command else "hictkpy"
    print(f"the cooler, {len(pixels):,} pixels: {seconds(lambda: read(cool)):.2f} s")
    ours, theirs = seconds(lambda: read(hic)), seconds(dump)
    print(f".hic: {ours:.2f} s; {rival}'s dump {theirs:.2f} s; {ours / theirs:.2f} times as long")
    ours, theirs = seconds(lambda: read(pairs)), seconds(load)
    print(f"pairs: {ours:.2f} s; {rival}'s load {theirs:.2f} s; {ours / theirs:.2f} times as long")
    print(f"  {PAIRS / ours / 1e6:.1f} million lines a second")
