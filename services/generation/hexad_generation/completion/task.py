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
from hexad_generation.completion.decoder import BatchedDecoder, Decoder, PlainDecoder
from hexad_generation.completion.schemas import Completed, Decoding, Prompt
from hexad_generation.completion.sequence import Completion
from hexad_generation.completion.steering import Models
from hexad_generation.completion.vocabulary import Openers, Vocabulary
from hexad_generation.config import OPENERS_FILE
from hexad_generation.parsing.parser import Parser
from hexad_generation.runtime.loading import open_network


def read_lines(source: Source) -> Iterator[Record]:
    with source.text() as stream:
        for number, line in enumerate(stream, 1):
            if not line.isspace():
                yield Record(None, f"{source.name}, line {number}", {"prompt": line.strip()})


def write_lines(results: Iterable[Result[Prompt, Completed]], out: IO[bytes]) -> None:
    for result in results:
        line = f"{result.id}: failed"
        if result.input and result.output:
            labels = ", ".join(unit.relation or "none" for unit in result.output.units)
            line = f"{result.input.prompt}{result.output.completion}  [{labels}]"
        out.write(f"{printable(line)}\n".encode())


def load_models(bundle: Bundle, device: str) -> Models:
    parser = Parser(bundle, device)
    writer = parser.design.writer
    assert writer
    found = open_network(writer, bundle, device)
    decoder: Decoder = (
        BatchedDecoder(found.network(cores()))
        if found.info.shape
        else PlainDecoder(Placement(device).place(writer.load(bundle)[0]))
    )
    openers = Openers.model_validate_json(bundle.read(OPENERS_FILE))
    vocabulary = Vocabulary(found.tokenizer, found.info, openers)
    return Models(parser, decoder, vocabulary, min(found.info.context, parser.design.context))


class RstComplete(StreamTask[Prompt, Decoding, Completed]):
    """Continue a text with a chosen discourse relation, such as a cause or a contrast."""

    input, options, output = Prompt, Decoding, Completed
    example = {"prompt": "The launch was delayed,", "relation": "Cause_NS"}
    streamed, batch_cost, unit = "completion", engine.MOST, "prompts"
    readers = {"txt": read_lines}
    writers = {"txt": Writer(media_types.TEXT, write_lines)}

    def load(self, bundle: Bundle, device: str) -> None:
        self.models = load_models(bundle, device)
        self._engine = engine.Engine(self.models, device)
        self.batch_cost = self._engine.sizer.size

    def start(self, item: Prompt, options: Decoding, stream: Stream[Completed]) -> None:
        self._engine.add(Completion(self.models, item, options, stream.emit), stream)
