"""Speed against SpliceAI, peak memory and cold start of `hexad score splice-sites`.

python -m benchmarks.splice.speed GENES.fa.gz

The inputs are that file's sequences joined into one record, and repeated up to 250 Mb.
"""

import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import HERE, HEXAD, arguments, peer, timed
from hexad.files import Source
from hexad_splice.formats.fasta import read_sequences


def joined(fasta: str | Path) -> str:
    return "".join(record.fields["sequence"] for record in read_sequences(Source.of(fasta)))


def write(path: Path, bases: str, size: int, width: int = 0) -> Path:
    """One record of `size` bases, or with `width` that many bases as short records."""
    with path.open("w") as out:
        out.write("" if width else ">joined\n")
        for at in range(0, size, width or 80):
            start = at % (len(bases) - 1_000)
            out.write(
                (f">read{at}\n" if width else "") + bases[start : start + (width or 80)] + "\n"
            )
    return path


def main(genes: str, folder: Path) -> None:
    def score(path: Path, *options: str) -> tuple[float, float]:
        return timed(HEXAD, "score", "splice-sites", path, "-o", folder / "out.jsonl", *options)

    bases = joined(genes)
    ten = write(folder / "10.fa", bases, 10_000_000)
    python = peer("spliceai", "spliceai", "tensorflow-cpu") / "python"
    command = [python, HERE / "splice" / "peer.py", "speed", ten]
    theirs = float(subprocess.run(command, check=True, capture_output=True).stdout)
    ours = 1e7 / statistics.median(score(ten, "--set", "strand=+")[0] for _ in range(5))
    print(
        f"10 Mb, one strand: {ours:,.0f} bases/s; SpliceAI {theirs:,.0f}; {ours / theirs:.0f} times"
    )

    gene, imports = HERE.parent / "examples" / "fos.fa", "import onnxruntime, pydantic"
    pairs = [(score(gene)[0], timed(sys.executable, "-c", imports)[0]) for _ in range(21)]
    cold, floor = map(statistics.median, zip(*pairs, strict=True))
    print(f"one gene, cold: {cold:.3f} s; `{imports}` {floor:.3f} s; {cold / floor:.2f} times")

    inputs = {
        "25 Mb record": write(folder / "25.fa", bases, 25_000_000),
        "250 Mb record": write(folder / "250.fa", bases, 250_000_000),
        "100,000 reads of 150 bases": write(folder / "reads.fa", bases, 15_000_000, 150),
    }
    del bases
    for name, path in inputs.items():
        seconds, megabytes = score(path)
        print(f"{name}, both strands: {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(arguments()[0], Path(scratch))
