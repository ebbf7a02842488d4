"""Variants a second through each tool's command, and peak memory on a million.

python -m benchmarks.splice.variants_speed GENES.fa.gz GENES.gtf.gz [MOST]

The variants are simulated: within 50 bases of an exon, as an exome's are, and a tenth indels.
MOST replaces the million, which takes ten minutes.
"""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import HERE, HEXAD, arguments, peer, timed
from hexad.files import Source
from hexad_splice.formats.fasta import checked_sequences
from hexad_splice.formats.gtf import Transcript, read_transcripts

PEER_VARIANTS = 60


def simulate(path: Path, bases: dict[str, str], genes: list[Transcript], count: int) -> Path:
    """SpliceAI skips variants within 5,050 bases of a contig's end, so there are none."""
    random = np.random.default_rng(count)
    exons = [(x.record, *exon) for x in genes for exon in x.exons]
    exons = sorted({x for x in exons if 5_200 < x[1] < x[2] < len(bases[x[0]]) - 5_200})
    with path.open("w") as out:
        out.write("##fileformat=VCFv4.2\n")
        out.writelines(f"##contig=<ID={name},length={len(x)}>\n" for name, x in bases.items())
        out.write("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n")
        for index in np.sort(random.integers(len(exons), size=count)):
            name, start, end = exons[index]
            at, kind = random.integers(start - 50, end + 50), random.random()
            ref = bases[name][at : at + (4 if kind < 0.05 else 1)].upper()
            other = "ACGT"[("ACGT".find(ref[0]) + random.integers(1, 4)) % 4]
            alt = ref[0] if kind < 0.05 else ref + other if kind < 0.1 else other
            out.write(f"{name}\t{at + 1}\t.\t{ref}\t{alt}\t.\t.\t.\n")
    return path


def spliceai_rate(folder: Path, bases: dict[str, str], genes: list[Transcript]) -> list[float]:
    (folder / "genes.fa").write_text("".join(f">{name}\n{x}\n" for name, x in bases.items()))
    rows = ["#NAME\tCHROM\tSTRAND\tTX_START\tTX_END\tEXON_START\tEXON_END\n"]
    for gene in {x.record: x for x in genes}.values():
        starts, ends = zip(*gene.exons, strict=True)
        lists = ("".join(f"{at}," for at in some) for some in (starts, ends))
        cells = gene.gene, gene.record, gene.strand, starts[0], ends[-1], *lists
        rows.append("\t".join(map(str, cells)) + "\n")
    (folder / "genes.txt").write_text("".join(rows))
    variants = simulate(folder / "few.vcf", bases, genes, PEER_VARIANTS)
    python = peer("spliceai", "spliceai", "tensorflow-cpu") / "python"
    inputs = variants, folder / "genes.fa", folder / "genes.txt"
    command = [python, HERE / "splice" / "peer.py", "variants", *inputs]
    return [
        *map(float, subprocess.run(command, check=True, capture_output=True).stdout.split()[-2:])
    ]


def main(folder: Path, fasta: str, gtf: str, most: str = "1000000") -> None:
    bases = {name: text for name, _, text in checked_sequences([Source.of(fasta)])}
    genes = read_transcripts(Source.of(gtf))
    own, fastest = spliceai_rate(folder, bases, genes)
    print(f"SpliceAI, warm: {own:.2f} variants/s; with predict_on_batch {fastest:.2f}")
    runs = [(2_000, True), (20_000, True), (20_000, False), (int(most), True)]
    paths = {count: simulate(folder / f"{count}.vcf", bases, genes, count) for count, _ in runs}
    del bases, genes
    for index, (count, annotated) in enumerate([runs[0], *runs]):  # the first fills the cache
        options = ["--set", f"reference={fasta}", *["--set", f"annotation={gtf}"] * annotated]
        command = HEXAD, "score", "splice-variants", paths[count], "-o", folder / "out.vcf"
        seconds, megabytes = timed(*command, *options)
        if index:
            print(
                f"{count:,} variants, {'with' if annotated else 'no'} GTF: {seconds:.1f} s, "
                f"{count / seconds:,.0f}/s, {count / seconds / fastest:.0f} times, "
                f"{megabytes:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch), *arguments())
