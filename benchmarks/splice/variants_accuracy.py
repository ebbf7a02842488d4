"""Average precision of the shipped model and of SpliceAI's ensemble, on the same measured SNVs.

python -m benchmarks.splice.variants_accuracy MFASS.vcf GENES.fa.gz GENES.gtf.gz [SPLICEAI.npz]

The genes must be one to a record, on the plus strand. SpliceAI takes some minutes; its scores are
kept in the last file, if one is named, and read from it if it is there.
"""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import HERE, arguments, peer
from hexad.files import Source
from hexad.models.store import Store
from hexad_splice import dna
from hexad_splice.formats.fasta import checked_sequences
from hexad_splice.formats.gtf import read_transcripts
from hexad_splice.formats.vcf import read_vcf
from hexad_training.splice.variants import assays

STRETCH, WIDEST, CONTEXT = 500, 200, 5_000  # variants in one stretch share a reference window


def spliceai(vcf: Source, fasta: Source, gtf: Source, kept: Path) -> dict[int, np.ndarray]:
    """By distance. As in its own command, bases outside the transcript are hidden."""
    edge, genes = WIDEST + CONTEXT, defaultdict(list)
    for transcript in read_transcripts(gtf):
        genes[transcript.record] += transcript.exons
    bases = {name: text for name, _, text in checked_sequences([fasta])}
    variants, stretches = [record.fields for record in read_vcf(vcf)], defaultdict(list)
    for index, variant in enumerate(variants):
        stretch, offset = divmod(int(variant["pos"]), STRETCH)
        stretches[variant["chrom"], stretch].append((index, offset))
    windows = {}
    for (name, stretch), some in stretches.items():
        start, end = min(genes[name])[0], max(end for _, end in genes[name])
        codes = dna.encode("N" * (edge + 1 + start) + bases[name][start:end] + "N" * 2 * edge)
        rows = np.tile(codes[stretch * STRETCH :][: STRETCH + 2 * edge], (len(some) + 1, 1))
        for row, (index, offset) in zip(rows[1:], some, strict=True):
            row[edge + offset] = "ACGT".index(variants[index]["alt"])
        windows[f"{name}:{stretch}"] = rows
    if not kept.exists():
        with TemporaryDirectory() as scratch:
            np.savez(given := Path(scratch, "in.npz"), **windows)
            python = peer("spliceai", "spliceai", "tensorflow-cpu") / "python"
            command = [python, HERE / "splice" / "peer.py", "windows", given, kept]
            subprocess.run(command, check=True, capture_output=True)
    scores, deltas = np.load(kept), {x: np.zeros(len(variants)) for x in (50, WIDEST)}
    for (name, stretch), some in stretches.items():
        ref, *alts = scores[f"{name}:{stretch}"]
        for alt, (index, offset) in zip(alts, some, strict=True):
            for distance, found in deltas.items():
                found[index] = abs(alt - ref)[WIDEST + offset - distance :][
                    : 2 * distance + 1
                ].max()
    return deltas


def main(vcf: Source, fasta: Source, gtf: Source, kept: Path) -> None:
    theirs, bundle = spliceai(vcf, fasta, gtf, kept), Store().open("splice-variants")
    truth, ours, units, *_ = assays.scored(bundle, [vcf, fasta, gtf], "SDV", 500)
    rows = {
        "Hexad": ours,
        "Hexad, distance 50": assays.scored(bundle, [vcf, fasta, gtf], "SDV", 50)[1],
        "Hexad, no GTF": assays.scored(bundle, [vcf, fasta], "SDV", 500)[1],
        **{f"SpliceAI, distance {distance}": found for distance, found in theirs.items()},
    }
    for name, scores in rows.items():
        print(f"{name:24}", assays.measure(truth, scores, units))
    gaps = assays.resampled(truth, ours, units) - assays.resampled(truth, theirs[50], units)
    print("Hexad less SpliceAI at 50, 95% interval:", np.quantile(gaps, [0.025, 0.975]).round(3))
    for threshold in (0.2, 0.5, 0.8):
        for name, scores in (("Hexad", ours), ("SpliceAI", theirs[50])):
            flagged = scores >= threshold
            print(f"{name} at {threshold} flags {flagged.sum()}, {truth[flagged].sum()} true")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        kept = Path(sys.argv[4] if len(sys.argv) > 4 else f"{folder}/scores.npz")
        main(*map(Source.of, arguments()[:3]), kept)
