"""The task rst-relation."""

from collections.abc import Sequence

from pydantic import Field

from hexad.errors import BadInput, TooLarge
from hexad.models.store import Bundle
from hexad.runtime.device import accelerated
from hexad.schema import Options, Schema
from hexad.task import Output, Progress, Task
from hexad_generation.parsing.parser import Parser

LONGEST = 20_000  # characters; far past the encoder's limit, and refused before tokenising


class Pair(Schema):
    left: str = Field(max_length=LONGEST, description="a clause or a sentence")
    right: str = Field(max_length=LONGEST, description="one that comes after it")


class Related(Output):
    label: str = Field(description="the relation, then N (nucleus) or S (satellite) for each side")
    scores: dict[str, float]


class RstRelation(Task[Pair, Options, Related]):
    """The discourse relation between two clauses or sentences, in English or Spanish."""

    input, options, output = Pair, Options, Related
    example = {"left": "The launch was delayed,", "right": "because the wind had risen."}
    unit = "pairs"

    def load(self, bundle: Bundle, device: str) -> None:
        self.parser = Parser(bundle, device, wide=True)
        if accelerated(device):
            self.batch_cost = 4 * self.parser.workers

    def predict(self, batch: Sequence[Pair], options: Options, progress: Progress) -> list[Related]:
        return list(self.parser.each(self._relate, batch))

    def _relate(self, pair: Pair) -> Related:
        parser = self.parser
        left, right = parser.framer.ids(pair.left), parser.framer.ids(pair.right)
        if not left or not right:
            raise BadInput(f"{'right' if left else 'left'}: it is empty; fill it in")
        if (count := len(left) + len(right)) > parser.most_tokens:
            raise TooLarge(
                f"left and right have {count:,} tokens, and the most is {parser.most_tokens}; "
                "give single clauses or sentences, or use rst-parse"
            )
        scores = parser.relation(parser.pair(left, right))
        return Related(label=next(iter(scores)), scores=scores)
