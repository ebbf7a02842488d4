"""The `splice-sites` task."""

from collections.abc import Sequence
from typing import ClassVar

from hexad.io import media_types
from hexad.models.store import Bundle
from hexad.task import Progress, Reader, Task, Writer
from hexad_splice.formats import fasta, tracks
from hexad_splice.scanner.scan import Calls, load_scanner
from hexad_splice.sites.console import SitesView
from hexad_splice.sites.plot import write_png
from hexad_splice.sites.schemas import Bases, Site, SiteOptions, Sites

# Exon 3 of human FOS with its flanks (GenBank K00650, bases 2366 to 2673).
EXAMPLE = (
    "AAGCAGGGAAGCTGCAGGAGCCAGTTCTACTGGGGTGGGTGAATGGAGGTGATGGCAGACACTTTTACTGAATGTCGGTCTTTTTTTG"
    "TGATTATTCTAGTTATCTCCAGAAGAAGAAGAGAAAAGGAGAATCCGAAGGGAAAGGAATAAGATGGCTGCAGCCAAATGCCGCAACC"
    "GGAGGAGGGAGCTGACTGATACACTCCAAGCGGTAGGTACTCTGTGGGTTGCTCCTTTTTAAAACTTAAGGGAAAGTTGGAGATTGAG"
    "CATAAGGGCCCTTGAGTAAGACTGTGTCTTATGCTTTCCTTTAT"
)


class SpliceSites(Task[Bases, SiteOptions, Sites]):
    """Find splice donors and acceptors on both strands of genomic DNA."""

    input, options, output = Bases, SiteOptions, Sites
    example: ClassVar = {"id": "FOS-exon-3", "sequence": EXAMPLE}
    batch_cost, unit, rows = 4_000_000, "bases", "sites"
    example_files = ("fos.fa",)
    view = SitesView
    downloads = {"bed": "Sites", "gff3": "Sites", "bedgraph": "Score track", "png": "Picture"}
    readers: ClassVar[dict[str, Reader]] = dict.fromkeys(fasta.SUFFIXES, fasta.read_sequences)
    writers: ClassVar = {
        "bed": Writer(media_types.TEXT, tracks.write_bed),
        "gff3": Writer(media_types.TEXT, tracks.write_gff3),
        "gff": Writer(media_types.TEXT, tracks.write_gff3),
        "bedgraph": Writer(media_types.TEXT, tracks.write_bedgraph),
        "png": Writer(media_types.PNG, write_png),
    }

    def load(self, bundle: Bundle, device: str) -> None:
        self.scanner = load_scanner(bundle, device)

    def cost(self, item: Bases) -> float:
        return len(item.sequence)

    def predict(
        self, batch: Sequence[Bases], options: SiteOptions, progress: Progress
    ) -> list[Sites]:
        strands = "+-" if options.strand == "both" else options.strand
        wanted = [(item.sequence, strand) for item in batch for strand in strands]
        calls = iter(self.scanner.scan(wanted, lambda bases: progress(bases / len(strands))))
        outputs = []
        for _ in batch:
            sites = [site for s in strands for site in _sites(next(calls), s, options.min_score)]
            outputs.append(Sites(sites=sorted(sites, key=lambda site: site.position)))
        return outputs


def _sites(calls: Calls, strand: str, min_score: float) -> list[Site]:
    # Rounded first, so that the threshold holds for the number that the user sees.
    scores = calls.score.round(5)
    rows = zip(*(x[scores >= min_score].tolist() for x in (*calls[:2], scores)), strict=True)
    return [
        Site(position=at + 1, strand=strand, kind="donor" if is_donor else "acceptor", score=score)
        for at, is_donor, score in rows
    ]
