"""The task rst-relation."""

from collections.abc import Sequence

from pydantic import Field

from hexad.errors import BadInput, TooLarge
from hexad.models.store import Bundle
from hexad.runtime.device import accelerated
from hexad.schema import Options, Schema
from hexad.task import Output, Progress, Task
from hexad_generation.parsing.parser import Parser

MAX_CHARACTERS = 20_000  # characters; far past the encoder's limit, and refused before tokenising


class Pair(Schema):
    """Two clauses or sentences, in the order of the text."""

    left: str = Field(max_length=MAX_CHARACTERS, description="a clause or a sentence")
    right: str = Field(max_length=MAX_CHARACTERS, description="one that comes after it")


class RelationResult(Output):
    """The likeliest relation, and the probability of each."""

    label: str = Field(description="the relation, then N (nucleus) or S (satellite) for each side")
    scores: dict[str, float]


class RstRelation(Task[Pair, Options, RelationResult]):
    """The discourse relation between two clauses or sentences, in English or Spanish."""

    input, options, output = Pair, Options, RelationResult
    example = {"left": "The launch was delayed,", "right": "because the wind had risen."}
    unit = "pairs"

    def load(self, bundle: Bundle, device: str) -> None:
        """Load the bundle's parser onto `device`."""
        self.parser = Parser(bundle, device, pass_per_core=True)
        if accelerated(device):
            self.batch_cost = 4 * self.parser.workers

    def predict(
        self, batch: Sequence[Pair], options: Options, progress: Progress
    ) -> list[RelationResult]:
        """Return the relation of each pair."""
        return list(self.parser.map(self._relate, batch))

    def _relate(self, pair: Pair) -> RelationResult:
        parser = self.parser
        left, right = parser.pair_tokenizer.ids(pair.left), parser.pair_tokenizer.ids(pair.right)
        if not left or not right:
            raise BadInput(f"{'right' if left else 'left'}: it is empty; fill it in")
        if (count := len(left) + len(right)) > parser.max_tokens:
            raise TooLarge(
                f"left and right have {count:,} tokens, and the most is {parser.max_tokens}; "
                "give single clauses or sentences, or use rst-parse"
            )
        scores = parser.relation(parser.run_pair(left, right))
        return RelationResult(label=next(iter(scores)), scores=scores)
