"""Top-k accuracy of the shipped model and of SpliceAI's ensemble, on the same genes.

python -m benchmarks.splice.accuracy chr1,chr5 GENES.fa.gz GENES.gtf.gz CHROMOSOMES.tsv
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import HERE, arguments, peer
from hexad.files import Source
from hexad.models.store import Store
from hexad_splice.scanner.scan import Calls, load_scanner
from hexad_training.splice import data, metrics
from hexad_training.splice.loci import Locus
from hexad_training.splice.splits import named_groups


def spliceai(loci: list[Locus], folder: Path) -> Iterator[Calls]:
    np.savez(folder / "in.npz", *(locus.codes for locus in loci))
    python = peer("spliceai", "spliceai", "tensorflow-cpu") / "python"
    command = [python, HERE / "splice" / "peer.py", "scores", folder / "in.npz", folder / "out.npz"]
    subprocess.run(command, check=True, capture_output=True)
    for scores in np.load(folder / "out.npz").values():
        position, column = np.nonzero(scores > 1e-4)
        yield Calls(position, column == 1, scores[position, column].astype(float))


if __name__ == "__main__":
    genes = data.load([Source.of(name) for name in arguments()[1:]], [], None).genes
    groups = named_groups(sys.argv[1], (locus.group for locus in genes))
    loci = [locus for locus in genes if locus.group in groups]
    ours = metrics.scan(load_scanner(Store().open("splice-sites"), "cpu"), loci)
    print("Hexad   ", metrics.measure(metrics.match(loci, ours)))
    with TemporaryDirectory() as scratch:
        print("SpliceAI", metrics.measure(metrics.match(loci, spliceai(loci, Path(scratch)))))
