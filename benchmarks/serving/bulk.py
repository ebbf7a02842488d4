"""A large file through a job and through Ray, against `hexad score` in one process.

python -m benchmarks.serving.bulk splice-sites             400 Mb of simulated genes
python -m benchmarks.serving.bulk MODEL FILE

Each time is of the whole command, so Ray's includes starting a cluster.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import HEXAD, Server, simulated_genes, timed
from hexad.models import registry


def main(folder: Path, model: str, given: str = "") -> None:
    os.environ["HEXAD_HOME"] = str(folder)
    path = given or simulated_genes(folder / "genes.fa", 400)
    command = HEXAD, "score", model, path, "-o"
    here, _ = timed(*command, folder / "here.jsonl")
    print(f"in one process: {here:.1f} s")

    def compare(name: str, *flags: str) -> None:
        seconds, _ = timed(*command, out := folder / "there.jsonl", *flags)
        same = out.read_bytes() == (folder / "here.jsonl").read_bytes()
        print(f"{name}: {seconds:.1f} s, {here / seconds:.0%}; the same bytes: {same}", flush=True)

    with Server(registry.service_of(model)) as server:
        compare("as a job", "--url", server.url)
    compare("on Ray", "--ray", "local")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
