"""The hic service's time and memory on a simulated genome, against cooltools and eager Torch.

python -m benchmarks.hic.speed domains            hic-tads and cooltools' insulation
python -m benchmarks.hic.speed reading            .hic and pairs, against hictk
python -m benchmarks.hic.speed changes            hic-changes on two maps
python -m benchmarks.hic.speed forecast           the default forecaster
python -m benchmarks.hic.speed dmvfn MODEL        a model from the recipe hicforecast, on chr1

The genomes are kept in the peers' folder, since making and balancing them takes minutes.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cooler
import numpy as np

from benchmarks.common import HEXAD, PEERS, peer, timed
from benchmarks.hic import reading
from benchmarks.hic.genome import write_genome
from hexad.files import Source, staged
from hexad.models.store import Store
from hexad.runtime import cores, load_weights, torch_graph
from hexad_hic.forecast.forecasters import DmvfnForecaster, ForecastModel, network
from hexad_hic.forecast.series import open_series
from hexad_hic.formats.files import MapFile
from hexad_hic.inputs import ContactMap, SelectionOptions

COOLTOOLS = ("cooltools", "cooltools==0.7.1", "hicrep==0.2.6", "pandas<3")


def genome(share: float, moment: int = 0) -> Path:
    path = PEERS / "genomes" / f"share{share}-day{moment}.cool"
    if not path.exists():
        with staged(path) as draft:
            # In a process of its own: a child's peak memory starts at its parent's.
            subprocess.run(
                [sys.executable, "-m", __spec__.name, "make", draft, str(share), str(moment)],
                check=True,
            )
    return path


def show(name: str, seconds: float, megabytes: float) -> None:
    print(f"  {name:44}{seconds:8.1f} s {megabytes:7.0f} MB", flush=True)


def domains(folder: Path) -> None:
    tools = peer(*COOLTOOLS)
    for share in (0.1, 1):
        path = genome(share)
        info = cooler.Cooler(str(path)).info
        print(f"{info['nbins']:,} bins, {info['nnz']:,} pixels, {info['sum']:,} contacts")
        if "weight" not in cooler.Cooler(str(path)).bins().columns:  # not counted against it
            balance = [tools / "cooler", "balance", "--max-iters", "5", path]
            subprocess.run(balance, check=True, capture_output=True)
        ours = timed(HEXAD, "score", "hic-tads", path, "-o", folder / "insulation.bedgraph")
        show("hexad score hic-tads, with the track", *ours)
        insulation = [tools / "cooltools", "insulation", "-p", str(cores()), path, "100000"]
        show("cooltools insulation, balanced beforehand", *(theirs := timed(*insulation)))
        print(f"  {theirs[0] / ours[0]:.1f} times as fast")


def changes(folder: Path) -> None:
    for share in (0.1, 1):
        paths = [genome(share, moment) for moment in range(2)]
        run = timed(HEXAD, "score", "hic-changes", *paths, "-o", folder / "changes.bed")
        show(f"two maps of {share:.0%} of the genome", *run)


def forecast(folder: Path) -> None:
    for share in (0.1, 1):
        paths = [genome(share, moment) for moment in range(3)]
        run = timed(HEXAD, "score", "hic-forecast", *paths, "-o", folder / "next.cool")
        show(f"three maps of {share:.0%} of the genome", *run)


def dmvfn(model: str) -> None:
    maps = [ContactMap(file=MapFile(Source.of(genome(1, moment)))) for moment in range(2)]
    series, bundle = open_series(maps, None, SelectionOptions(chrom="chr1")), Store().open(model)
    loaded = ForecastModel(bundle, "cpu")
    load_weights(bundle, eager := network(loaded.config))
    graphs = {name: torch_graph(module) for name, module in eager.items()}
    ways = {
        "Hexad": loaded.forecaster(0),
        "eager Torch": DmvfnForecaster(graphs, loaded.config, 1, 1),
    }
    given, made, seconds = series.bands(series.spans[0], loaded.config.patch), [], []
    for name, method in ways.items():
        method.forecast([band[:300] for band in given], [0, 1], [2])
        start = time.perf_counter()
        made.append(method.forecast(given, [0, 1], [2])[0])
        seconds.append(time.perf_counter() - start)
        print(f"  {name:14}{seconds[-1]:7.2f} s for {len(given[0]):,} bins")
    apart = np.abs(made[0] - made[1]) / (made[1] + 1e-3)
    print(
        f"  {seconds[1] / seconds[0]:.1f} times as fast; pixels differ by {apart.max():.1e} at most"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        match sys.argv[1:]:
            case ["make", path, share, moment]:
                write_genome(Path(path), float(share), 2 + 0.3 * int(moment), int(moment))
            case ["domains"]:
                domains(Path(scratch))
            case ["reading"]:
                reading.compare(genome(0.1), Path(scratch))
            case ["changes"]:
                changes(Path(scratch))
            case ["forecast"]:
                forecast(Path(scratch))
            case ["dmvfn", model]:
                dmvfn(model)
            case _:
                sys.exit(__doc__)
