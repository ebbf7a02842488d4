"""The `splice-variants` task."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from pydantic import ValidationError

from hexad import references
from hexad.cancellation import ThreadPool
from hexad.errors import BadInput
from hexad.files import Source
from hexad.io import media_types
from hexad.io.writers import may_be_empty
from hexad.models.store import Bundle
from hexad.records import HeaderOnly
from hexad.runtime import cores
from hexad.runtime.device import accelerated
from hexad.task import Progress, Reader, Record, Task, Writer
from hexad_splice.formats import variant_list, vcf
from hexad_splice.variants.edits import allele_fault, edit_of, record_fault
from hexad_splice.variants.effects import Scores, Site, StrandedEdit, site_scores
from hexad_splice.variants.exon_scorer import load_exon_scorer
from hexad_splice.variants.genome import Genome, open_genome
from hexad_splice.variants.locate import located
from hexad_splice.variants.plot import write_png
from hexad_splice.variants.schemas import CHANGES, Alleles, Variant, VariantInput, VariantOptions
from hexad_splice.variants.view import write_text

CHUNK, GPU_CHUNK = 128, 512  # jobs that a thread takes at once
SHOWN = 0.02
ENOUGH = 5  # faults; fewer say nothing of a file as a whole
FIRST_LOOK = 500  # records


class SpliceVariants(Task[Variant, VariantOptions, Alleles]):
    """Score how variants create and break splice sites."""

    input, options, output = VariantInput, VariantOptions, Alleles
    batch_cost, unit, rows = 2_048, "alleles", "alleles"
    example_files = ("splice/fos.vcf",)
    readers: ClassVar[dict[str, Reader]] = dict.fromkeys(("vcf", "bcf"), variant_list.read_variants)
    writers: ClassVar = {
        "vcf": Writer(media_types.TEXT, vcf.write_vcf),
        "bcf": Writer("application/octet-stream", vcf.write_bcf),
        "txt": may_be_empty(Writer(media_types.TEXT, write_text)),
        "png": Writer(media_types.PNG, write_png),
    }

    def load(self, bundle: Bundle, device: str) -> None:
        self.weigher = load_exon_scorer(bundle, device)
        self._chunk = CHUNK
        if accelerated(device):
            self._chunk, self.batch_cost = GPU_CHUNK, 8_192

    def cost(self, item: Variant) -> float:
        alleles = item.alt.count(",") + 1
        return alleles + (alleles * len(item.ref) + len(item.alt)) // 200

    @classmethod
    def read(cls, sources: Sequence[Source], options: VariantOptions) -> Iterator[Record]:
        genome = _genome(options)
        empty = []  # a scattered pipeline has regions with no variants
        for source in sources:
            try:
                yield from _of_this_build(genome, source, super().read([source], options))
            except HeaderOnly as found:
                found.options = options
                empty.append(found)
        if empty and len(empty) == len(sources):
            raise empty[0]

    def predict(
        self, batch: Sequence[Variant], options: VariantOptions, progress: Progress
    ) -> list[Alleles]:
        genome = _genome(options)
        batch = [located(genome, variant) for variant in batch]
        plans = [[*_plans(genome, variant)] for variant in batch]
        # In order of position, so that a chunk's variants share their reference's exons.
        jobs = sorted({job for plan in plans for _, _, some in plan for job, _ in some})
        chunks = [jobs[at : at + self._chunk] for at in range(0, len(jobs), self._chunk)]

        work = partial(site_scores, self.weigher, genome, distance=options.distance)
        sites: dict[StrandedEdit, Scores] = {}
        with ThreadPool(cores()) as pool:
            for scored in (pool.map if len(chunks) > 1 else map)(work, chunks):
                sites |= scored
        outputs = []
        for variant, plan in zip(batch, plans, strict=True):
            alleles = [
                {"alt": alt, **({"reason": reason} if reason else _scored(some, sites))}
                for alt, reason, some in plan
            ]
            place = {"chrom": variant.chrom, "pos": variant.pos, "ref": variant.ref}
            outputs.append(Alleles.model_validate({**place, "alleles": alleles}))
        return outputs


def _genome(options: VariantOptions) -> Genome:
    if not options.reference:
        raise BadInput(
            "variants need their genome: give --set reference=FASTA, or the name of one that "
            f"was registered with `{references.ADD}`"
        )
    return open_genome(options.reference, options.annotation)


def _of_this_build(genome: Genome, source: Source, records: Iterator[Record]) -> Iterator[Record]:
    """Under another build, one base in four still agrees by chance, and would be scored."""
    placed = wrong = unplaced = 0
    example = ""

    def check_bases() -> None:
        if wrong >= ENOUGH and wrong > placed / 2:
            raise BadInput(
                f"{source.name}: REF disagrees with the reference in {wrong:,} of {placed:,} "
                "records, so the genome build is probably wrong (GRCh37 against GRCh38?); "
                "use the FASTA that the variants were called on"
            )

    for number, record in enumerate(records, 1):
        with suppress(ValidationError, BadInput):
            variant = located(genome, VariantInput.model_validate(record.fields))
            cause = (record_fault(genome, variant) or "").partition(":")[0]
            if cause == "unknown_contig":
                unplaced, example = unplaced + 1, variant.chrom
            else:
                placed, wrong = placed + 1, wrong + (cause == "wrong_reference")
        if number % FIRST_LOOK == 0:
            check_bases()
        yield record
    check_bases()
    if unplaced >= ENOUGH and not placed:
        if conflict := genome.build_conflict(example):
            raise BadInput(f"{source.name}: {conflict}; use the FASTA of that build")
        raise BadInput(
            f"{source.name}: the reference has none of its contigs, such as {example[:50]!r}, "
            f"but others such as {next(iter(genome.lengths))!r}; use the FASTA that the variants "
            "were called on"
        )


Planned = list[tuple[StrandedEdit, str | None]]  # with the gene that each is for


def _plans(genome: Genome, variant: Variant) -> Iterator[tuple[str, str | None, Planned]]:
    """Each allele, with why it is skipped or the work to do."""
    fault = record_fault(genome, variant)
    for alt in map(str.strip, variant.alt.split(",")):
        if reason := fault or allele_fault(alt):
            yield alt, reason, []
            continue
        edit = edit_of(genome, variant, alt)
        genes = genome.genes(edit.contig, variant.pos - 1, variant.pos - 1 + len(variant.ref))
        named: Planned = [(StrandedEdit(edit, gene.strand), gene.symbol) for gene in genes]
        yield alt, None, named or [(StrandedEdit(edit, "+-"), None)]


def _scored(planned: Planned, scores: dict[StrandedEdit, Scores]) -> dict[str, Any]:
    effects = [
        (_effect(gene, strand, sites), sites)
        for job, gene in planned
        for strand, sites in scores[job].items()
    ]
    (best, sites), *others = sorted(effects, key=lambda pair: -pair[0]["delta"])
    best["sites"] = [
        {"position": at, "kind": "donor" if is_donor else "acceptor", "ref": ref, "alt": alt}
        for at, is_donor, ref, alt in sites
        if max(ref, alt) >= SHOWN
    ]
    return best | {"other_genes": [effect for effect, _ in others if effect["gene"]]}


def _effect(gene: str | None, strand: str, sites: list[Site]) -> dict[str, Any]:
    effect: dict[str, Any] = dict.fromkeys(CHANGES, 0.0)
    for at, is_donor, ref, alt in sites:
        name, change = CHANGES[2 * is_donor + (alt < ref)], round(abs(alt - ref), 4)
        if change > effect[name]:
            effect[name], effect[f"{name}_position"] = change, at
    delta = max(effect[name] for name in CHANGES)
    return effect | {"delta": delta, "gene": gene, "strand": strand}
