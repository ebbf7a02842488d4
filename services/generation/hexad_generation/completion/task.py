"""The task rst-complete."""

from collections.abc import Iterable, Iterator
from typing import IO

from hexad.files import Source
from hexad.io import media_types
from hexad.models.store import Bundle
from hexad.progress import printable
from hexad.runtime import cores
from hexad.runtime.device import Placement
from hexad.task import Record, Result, Stream, StreamTask, Writer
from hexad_generation.completion import engine
from hexad_generation.completion.decoder import BatchedDecoder, Decoder, TransformersDecoder
from hexad_generation.completion.schemas import CompletionOptions, CompletionResult, Prompt
from hexad_generation.completion.sequence import Completion
from hexad_generation.completion.steering import Models
from hexad_generation.completion.vocabulary import Openers, Vocabulary
from hexad_generation.config import OPENERS_FILE
from hexad_generation.parsing.parser import Parser
from hexad_generation.runtime.loading import open_network


def read_lines(source: Source) -> Iterator[Record]:
    """Yield a prompt for each line that is not blank."""
    with source.text() as stream:
        for number, line in enumerate(stream, 1):
            if not line.isspace():
                yield Record(None, f"{source.name}, line {number}", {"prompt": line.strip()})


def write_lines(results: Iterable[Result[Prompt, CompletionResult]], out: IO[bytes]) -> None:
    """Write each prompt with its completion and parsed relations, one to a line."""
    for result in results:
        line = f"{result.id}: failed"
        if result.input and result.output:
            labels = ", ".join(unit.relation or "none" for unit in result.output.units)
            line = f"{result.input.prompt}{result.output.completion}  [{labels}]"
        out.write(f"{printable(line)}\n".encode())


def load_models(bundle: Bundle, device: str) -> Models:
    """Load a bundle's parser, language model and openers onto `device`."""
    parser = Parser(bundle, device)
    language_model = parser.config.writer
    assert language_model
    opened = open_network(language_model, bundle, device)
    decoder: Decoder = (
        BatchedDecoder(opened.network(cores()))
        if opened.info.shape
        else TransformersDecoder(Placement(device).place(language_model.load(bundle)[0]))
    )
    openers = Openers.model_validate_json(bundle.read(OPENERS_FILE))
    vocabulary = Vocabulary(opened.tokenizer, opened.info, openers)
    return Models(parser, decoder, vocabulary, min(opened.info.context, parser.config.context))


class RstComplete(StreamTask[Prompt, CompletionOptions, CompletionResult]):
    """Continue a text with a chosen discourse relation, such as a cause or a contrast."""

    input, options, output = Prompt, CompletionOptions, CompletionResult
    example = {"prompt": "The launch was delayed,", "relation": "Cause_NS"}
    streamed, batch_cost, unit = "completion", engine.MAX_BATCH, "prompts"
    readers = {"txt": read_lines}
    writers = {"txt": Writer(media_types.TEXT, write_lines)}

    def load(self, bundle: Bundle, device: str) -> None:
        """Load both networks and start the batching engine."""
        self.models = load_models(bundle, device)
        self._engine = engine.Engine(self.models, device)
        self.batch_cost = self._engine.sizer.size

    def start(
        self, item: Prompt, options: CompletionOptions, stream: Stream[CompletionResult]
    ) -> None:
        """Queue a prompt and return at once; its text and result arrive on `stream`."""
        self._engine.add(Completion(self.models, item, options, stream.emit), stream)
