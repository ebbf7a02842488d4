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
from hexad_splice.variants.console import VariantsView
from hexad_splice.variants.edits import Edit, allele_fault, edit_of, record_fault
from hexad_splice.variants.exon_scorer import load_exon_scorer
from hexad_splice.variants.genome import Genome, open_genome
from hexad_splice.variants.locate import located
from hexad_splice.variants.plot import write_png
from hexad_splice.variants.results import score_edits
from hexad_splice.variants.schemas import Alleles, Variant, VariantInput, VariantOptions
from hexad_splice.variants.view import write_text

CHUNK, GPU_CHUNK = 128, 512  # edits that a thread takes at once
ENOUGH = 5  # faults; fewer say nothing of a file as a whole
FIRST_LOOK = 500  # records


class SpliceVariants(Task[Variant, VariantOptions, Alleles]):
    """Score how variants create and break splice sites."""

    input, options, output = VariantInput, VariantOptions, Alleles
    batch_cost, unit, rows = 2_048, "alleles", "alleles"
    example_files = ("splice/fos.vcf",)
    view = VariantsView
    example_options = {"reference": "example-fos"}
    downloads = {"vcf": "Annotated variants", "png": "Picture"}
    readers: ClassVar[dict[str, Reader]] = dict.fromkeys(("vcf", "bcf"), variant_list.read_variants)
    writers: ClassVar = {
        "vcf": Writer(media_types.TEXT, vcf.write_vcf),
        "bcf": Writer("application/octet-stream", vcf.write_bcf),
        "txt": may_be_empty(Writer(media_types.TEXT, write_text)),
        "png": Writer(media_types.PNG, write_png),
    }

    def load(self, bundle: Bundle, device: str) -> None:
        self.scorer = load_exon_scorer(bundle, device)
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
        placed = [located(genome, variant) for variant in batch]
        wanted = [[*_edits(genome, variant)] for variant, _ in placed]
        # In order of position, so that a chunk's variants share their reference's exons.
        edits = sorted({edit for some in wanted for _, edit in some if isinstance(edit, Edit)})
        chunks = [edits[at : at + self._chunk] for at in range(0, len(edits), self._chunk)]

        work = partial(score_edits, self.scorer, genome, options)
        fields: dict[Edit, dict[str, Any]] = {}
        with ThreadPool(cores()) as pool:
            for scored in (pool.map if len(chunks) > 1 else map)(work, chunks):
                fields |= scored
        outputs = []
        for (variant, notes), some in zip(placed, wanted, strict=True):
            alleles = [
                {"alt": alt, **(fields[edit] if isinstance(edit, Edit) else {"reason": edit})}
                for alt, edit in some
            ]
            place = {"chrom": variant.chrom, "pos": variant.pos, "ref": variant.ref}
            outputs.append(Alleles.model_validate({**place, "alleles": alleles, "notes": notes}))
        return outputs


def _genome(options: VariantOptions) -> Genome:
    if not options.reference:
        raise BadInput(
            "variants need their genome: give --set reference=FASTA, or the name of one that "
            f"was registered with `{references.ADD}`"
        )
    genome = open_genome(options.reference, options.annotation)
    if options.mask and not (genome.annotation and genome.annotation.has_transcripts):
        raise BadInput(
            "mask needs annotated exons: give --set annotation=GTF, or register the reference "
            "again with its annotation"
        )
    return genome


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
            variant = located(genome, VariantInput.model_validate(record.fields)).variant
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


def _edits(genome: Genome, variant: Variant) -> Iterator[tuple[str, Edit | str]]:
    """Each allele with its edit, or with the reason why it has no scores."""
    fault = record_fault(genome, variant)
    for alt in map(str.strip, variant.alt.split(",")):
        yield alt, fault or allele_fault(alt) or edit_of(genome, variant, alt)
