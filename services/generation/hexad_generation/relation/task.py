"""The task rst-relation."""

from collections.abc import Iterable, Sequence
from typing import IO

from pydantic import Field

from hexad.errors import BadInput, TooLarge
from hexad.io import media_types
from hexad.models.store import Bundle
from hexad.progress import printable
from hexad.runtime.device import accelerated
from hexad.schema import Options, Schema
from hexad.task import Output, Progress, Result, Task, Writer
from hexad_generation.parsing.console import RelationView
from hexad_generation.parsing.formats import one_line
from hexad_generation.parsing.framing import Ids
from hexad_generation.parsing.labels import in_a_sentence, in_words
from hexad_generation.parsing.parser import Parser

MAX_CHARACTERS = 20_000  # characters; far past the encoder's limit, and refused before tokenising
RUNNERS_UP = 3


class Pair(Schema):
    """Two clauses or sentences, in the order of the text."""

    left: str = Field(max_length=MAX_CHARACTERS, description="a clause or a sentence")
    right: str = Field(max_length=MAX_CHARACTERS, description="one that comes after it")


class RelationResult(Output):
    """The likeliest relation, and the probability of each."""

    label: str = Field(description="the relation, then N (nucleus) or S (satellite) for each side")
    scores: dict[str, float]


def write_words(results: Iterable[Result[Pair, RelationResult]], out: IO[bytes]) -> None:
    """Write each pair with its relation in words, and the next likeliest ones."""
    for result in results:
        lines = [f"{result.id}: failed"]
        if (pair := result.input) and result.output:
            (label, score), *others = list(result.output.scores.items())[: 1 + RUNNERS_UP]
            runners_up = ", ".join(f"{in_words(name)} {share:.1%}" for name, share in others)
            lines = [
                f"{result.id}: {one_line(pair.left)} | {one_line(pair.right)}",
                f"  {in_a_sentence(label)} ({label}): {score:.1%}",
                *[f"  Runners-up: {runners_up}"] * bool(others),
            ]
        out.writelines(f"{printable(line)}\n".encode() for line in lines)


class RstRelation(Task[Pair, Options, RelationResult]):
    """The discourse relation between two clauses or sentences, in English or Spanish."""

    input, options, output = Pair, Options, RelationResult
    view = RelationView
    example = {"left": "The launch was delayed,", "right": "because the wind had risen."}
    unit = "pairs"
    writers = {"txt": Writer(media_types.TEXT, write_words)}

    def load(self, bundle: Bundle, device: str) -> None:
        """Load the bundle's parser onto `device`."""
        self.parser = Parser(bundle, device, pass_per_core=True)
        if accelerated(device):
            self.batch_cost = 4 * self.parser.workers

    def predict(
        self, batch: Sequence[Pair], options: Options, progress: Progress
    ) -> list[RelationResult]:
        """Return the relation of each pair."""
        found = self.parser.run_pairs(list(map(self._sides, batch)), self.parser.relation)
        return [RelationResult(label=next(iter(scores)), scores=scores) for scores in found]

    def _sides(self, pair: Pair) -> tuple[Ids, Ids]:
        parser = self.parser
        left, right = parser.pair_tokenizer.ids(pair.left), parser.pair_tokenizer.ids(pair.right)
        if not left or not right:
            raise BadInput(f"{'right' if left else 'left'}: it is empty; fill it in")
        if (count := len(left) + len(right)) > parser.max_tokens:
            raise TooLarge(
                f"left and right have {count:,} tokens, and the most is {parser.max_tokens}; "
                "give single clauses or sentences, or use rst-parse"
            )
        return left, right
