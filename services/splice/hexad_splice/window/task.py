"""The `splice-window` task."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

from pydantic import Field

from hexad.errors import BadInput
from hexad.models.store import Bundle
from hexad.runtime.numerics import sigmoid
from hexad.schema import Options
from hexad.task import Output, Progress, Reader, Task
from hexad_splice.dna import Codes, Floats
from hexad_splice.formats import fasta
from hexad_splice.sites.console import SequenceClassifierView
from hexad_splice.sites.schemas import Bases
from hexad_splice.sites.task import EXAMPLE
from hexad_splice.window.candidate import are_donors, centred
from hexad_splice.window.stack import Stack

DESIGN = 1
Method = Callable[[Sequence[Codes]], tuple[Floats, Floats]]  # log odds, and embeddings


class WindowOptions(Options):
    """The options of `splice-window`."""

    position: int | None = Field(
        None, ge=1, description="where GT or AG starts, from 1; by default just past half way"
    )
    embedding: bool = Field(False, description="also give the network's vector for the window")


class Call(Output):
    """Whether a window's candidate is a donor, an acceptor or neither."""

    label: Literal["donor", "acceptor", "none"]
    scores: dict[str, float] = Field(description="where half of the candidates are sites")
    embedding: list[float] | None = None


def load_method(bundle: Bundle, device: str) -> Method:
    if "bert" in bundle.config(DESIGN):
        from hexad_splice.window.bert import Bert

        return Bert.load(bundle, device)
    return Stack.load(bundle, device)


class SpliceWindow(Task[Bases, WindowOptions, Call]):
    """Tell whether the GT or AG in the middle of a window is a splice site."""

    input, options, output = Bases, WindowOptions, Call
    view = SequenceClassifierView
    example: ClassVar = {"id": "FOS-donor-3", "sequence": EXAMPLE[108:]}
    batch_cost, unit = 2_000_000, "bases"
    readers: ClassVar[dict[str, Reader]] = dict.fromkeys(fasta.SUFFIXES, fasta.read_sequences)

    def load(self, bundle: Bundle, device: str) -> None:
        self.method = load_method(bundle, device)

    def cost(self, item: Bases) -> float:
        return len(item.sequence)

    def predict(
        self, batch: Sequence[Bases], options: WindowOptions, progress: Progress
    ) -> list[Any]:
        outputs: list[Any] = [_window(item.sequence, options.position) for item in batch]
        rows = [row for row, found in enumerate(outputs) if not isinstance(found, BadInput)]
        if windows := [outputs[row] for row in rows]:
            logits, vectors = self.method(windows)
            chances = sigmoid(logits).round(5).tolist()
            for row, is_donor, score, vector in zip(
                rows, are_donors(windows), chances, vectors, strict=True
            ):
                kind: Any = "donor" if is_donor else "acceptor"
                outputs[row] = Call(
                    label=kind if score >= 0.5 else "none",
                    scores={"donor": 0, "acceptor": 0, kind: score, "none": round(1 - score, 5)},
                    embedding=vector.astype(float).round(4).tolist() if options.embedding else None,
                )
        return outputs


def _window(sequence: str, position: int | None) -> Codes | BadInput:
    if position and position >= len(sequence):
        return BadInput(f"position={position} is past its {len(sequence):,} bases")
    try:
        return centred(sequence, position - 1 if position else len(sequence) // 2)
    except ValueError as error:
        return BadInput(str(error))
