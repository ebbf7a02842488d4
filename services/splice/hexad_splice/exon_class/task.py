"""The `exon-class` task."""

from collections.abc import Iterator, Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import AfterValidator, Field

from hexad.cancellation import ThreadPool
from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.store import Bundle
from hexad.references import Reference
from hexad.runtime import cores
from hexad.runtime.device import accelerated
from hexad.schema import Options, Schema
from hexad.task import Output, Progress, Reader, Record, Task
from hexad_splice import dna
from hexad_splice.exon_class import flanked
from hexad_splice.exon_class.methods import load_method
from hexad_splice.formats import fasta
from hexad_splice.sites.console import SequenceClassifierView
from hexad_splice.sites.task import EXAMPLE

CHUNK, GPU_CHUNK = 256, 1024  # exons that a thread takes at once


class Exon(Schema):
    """The input of `exon-class`."""

    sequence: Annotated[str, AfterValidator(flanked.checked)] = Field(
        description="an internal exon with 75 bases of intron on each side"
    )


class ExonOptions(Options):
    """The options of `exon-class`."""

    reference: Reference | None = Field(
        None, description="for BED and GTF: a registered name, or on your own machine a FASTA file"
    )


class ExonCall(Output):
    """An exon's likeliest class, and each class's probability."""

    label: str
    scores: dict[str, float] = Field(description="where every class is equally common")


def _needs_reference(source: Source) -> Iterator[Record]:
    raise BadInput(f"{source.name} holds places, not bases; add --set reference=FASTA or NAME")


class ExonClass(Task[Exon, ExonOptions, ExonCall]):
    """Tell whether an exon is constitutive, is skipped, or has another 3' or 5' splice site."""

    input, options, output = Exon, ExonOptions, ExonCall
    view = SequenceClassifierView
    example: ClassVar = {"id": "FOS-exon-3", "sequence": EXAMPLE[25:-25]}
    batch_cost, unit = 600_000, "bases"
    readers: ClassVar[dict[str, Reader]] = {
        **dict.fromkeys(fasta.SUFFIXES, fasta.read_sequences),
        **dict.fromkeys(flanked.SUFFIXES, _needs_reference),
    }

    def load(self, bundle: Bundle, device: str) -> None:
        self.method, self.labels = load_method(bundle, device)
        self._chunk = CHUNK
        if accelerated(device):
            self._chunk, self.batch_cost = GPU_CHUNK, 2_400_000

    def cost(self, item: Exon) -> float:
        return len(item.sequence)

    @classmethod
    def read(cls, sources: Sequence[Source], options: ExonOptions) -> Iterator[Record]:
        for source in sources:
            if source.suffix in flanked.SUFFIXES and options.reference:
                from hexad_splice.variants.genome import open_genome

                yield from flanked.read_exons(source, open_genome(options.reference, None))
            else:
                yield from super().read([source], options)

    def predict(
        self, batch: Sequence[Exon], options: ExonOptions, progress: Progress
    ) -> list[ExonCall]:
        exons = [dna.encode(item.sequence) for item in batch]
        chunks = [exons[at : at + self._chunk] for at in range(0, len(exons), self._chunk)]
        with ThreadPool(cores()) as pool:
            logits = np.concatenate(
                list((pool.map if len(chunks) > 1 else map)(self.method, chunks))
            )
        odds = np.exp(logits - logits.max(1, keepdims=True), dtype=float)
        return [
            ExonCall(
                label=self.labels[row.argmax()],
                scores=dict(zip(self.labels, row.round(5).tolist(), strict=True)),
            )
            for row in odds / odds.sum(1, keepdims=True)
        ]
