"""What `splice-variants` takes and gives."""

from typing import Any, Literal

from pydantic import Field, ModelWrapValidatorHandler, model_validator

from hexad.references import Reference
from hexad.schema import Options, Schema, Text
from hexad.task import Output
from hexad_splice.scanner.exons import FLANK, LONGEST

Strand = Literal["+", "-"]
REACH = LONGEST + FLANK  # no site farther from a variant can change
CHANGES = ("acceptor_gain", "acceptor_loss", "donor_gain", "donor_loss")
_INSERTED = "if that base is an inserted one, which of them, from 1 along the plus strand"


class Variant(Schema):
    """A variant by its coordinates, as in a VCF."""

    chrom: Text = Field(min_length=1)
    pos: int = Field(ge=0, lt=2**40, description="of the first reference base, from 1")
    ref: str = Field(min_length=1)
    alt: str = Field(min_length=1, description="one allele, or several with commas between")


class VariantInput(Variant):
    """A variant as text in `variant`, or else its `chrom`, `pos`, `ref` and `alt`."""

    chrom: Text = ""
    pos: int = Field(0, description="of the first reference base, from 1")
    ref: str = ""
    alt: str = Field("", description="one allele, or several with commas between")
    variant: str = Field("", description="such as 13-32339-G-A, or HGVS with g., c. or n.")

    @model_validator(mode="wrap")
    @classmethod
    def _one_form(cls, given: Any, handler: ModelWrapValidatorHandler[Any]) -> Any:
        """Coordinates come first, and make a plain Variant, by which journals know a record."""
        if isinstance(given, dict) and given.get("variant"):
            if not all(given.get(name) for name in Variant.model_fields):
                return handler({"variant": given["variant"]})
        elif isinstance(given, dict) and given.keys().isdisjoint(Variant.model_fields):
            raise ValueError("it needs `variant`, or `chrom`, `pos`, `ref` and `alt`; fill it in")
        return Variant.model_validate(given)


class VariantOptions(Options):
    """The options of `splice-variants`."""

    reference: Reference | None = Field(
        None, description="a name from `hexad references`, or on your own machine a FASTA file"
    )
    annotation: Reference | None = Field(
        None,
        description="a GTF, GFF3 or SpliceAI gene table, in place of the reference's genes",
    )
    distance: int = Field(500, ge=0, description="how far from a variant a site may lie")
    mask: bool = Field(
        False, description="as SpliceAI's -M: no gain at annotated sites, and no loss at others"
    )
    info_key: str = Field(
        "Hexad", pattern=r"^[A-Za-z_][0-9A-Za-z_.]{0,99}$", description="the INFO field's name"
    )


class Change(Schema):
    """A site's score on both alleles."""

    position: int = Field(description="the exon's base at the junction, on the reference")
    kind: Literal["donor", "acceptor"]
    ref: float
    alt: float
    inserted_base: int | None = Field(None, description=_INSERTED)


class Consequence(Schema):
    """One way in which a transcript may be spliced with the allele."""

    kind: Literal["exon_skipping", "intron_retention", "cryptic_site", "pseudo_exon"]
    score: float = Field(description="the change in site scores that speaks for it")
    transcript: str
    exons: list[int] = Field(description="those skipped or altered, or the two around the intron")
    bases: int | None = Field(description="that the mRNA gains, or if negative loses")
    frameshift: bool | None = Field(description="None if the start or the stop codon is lost")
    start: int = Field(description="the first base gained or lost, on the reference")
    end: int = Field(description="and the last")
    site: Literal["donor", "acceptor"] | None = Field(None, description="of a new site")
    position: int | None = Field(None, description="its exon's base at the junction")
    inserted_base: int | None = Field(None, description=_INSERTED)

    def __str__(self) -> str:
        first, last = self.exons[0], self.exons[-1]
        event = {
            "exon_skipping": f"exon{f's {first} to' * (first < last)} {last} skipped",
            "intron_retention": f"intron {first} retained",
            "cryptic_site": f"cryptic {self.site} for exon {first}",
            "pseudo_exon": f"pseudo-exon in intron {first}",
        }[self.kind]
        if self.kind == "intron_retention" and self.bases is not None and self.bases <= 0:
            event = f"exons {first} and {last} fused"
        size = "" if self.bases is None else f", {self.bases:+,} nt"
        return event + size + ", frameshift" * bool(self.frameshift)


class Effect(Schema):
    """A position is None where its change is 0."""

    delta: float | None = Field(None, description="the largest of the four changes")
    gene: str | None = None
    strand: Strand | None = None
    acceptor_gain: float | None = None
    acceptor_loss: float | None = None
    donor_gain: float | None = None
    donor_loss: float | None = None
    acceptor_gain_position: int | None = None
    acceptor_loss_position: int | None = None
    donor_gain_position: int | None = None
    donor_loss_position: int | None = None
    annotated_site_lost: bool | None = Field(
        None, description="an annotated intron loses an outer base; None where none is annotated"
    )
    consequences: list[Consequence] = Field(default_factory=list, description="likeliest first")


class _Alt(Schema):
    alt: str


class Allele(Effect, _Alt):
    """One alternate allele's effect in the gene where it is largest, or why it has none."""

    reason: str | None = Field(None, description="why it has no scores, as `cause: words`")
    sites: list[Change] = Field(default_factory=list, description="those that score 0.02 or more")
    other_genes: list[Effect] = Field(default_factory=list, description="with a smaller delta")


class Alleles(Output):
    """The result for one variant."""

    chrom: str
    pos: int
    ref: str
    alleles: list[Allele] = Field(description="one for each ALT, in order")
    notes: list[str] = Field(default_factory=list, description="what was assumed in placing it")
