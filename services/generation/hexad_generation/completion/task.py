"""The task rst-complete."""

from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import orjson

from hexad.files import Source
from hexad.io import media_types
from hexad.models.pretrained import GIGABYTES
from hexad.models.store import Bundle
from hexad.progress import printable
from hexad.runtime import cores
from hexad.runtime.device import Placement
from hexad.task import Record, Result, Stream, StreamTask, Writer
from hexad_generation.completion import engine
from hexad_generation.completion.alternatives import branch
from hexad_generation.completion.chat import ChatTemplate
from hexad_generation.completion.console import CompletionView
from hexad_generation.completion.decoder import BatchedDecoder, Decoder, TransformersDecoder
from hexad_generation.completion.schemas import (
    Alternative,
    CompletionOptions,
    CompletionResult,
    Prompt,
)
from hexad_generation.completion.sequence import Completion
from hexad_generation.completion.steering import Models
from hexad_generation.completion.vocabulary import Openers, Vocabulary
from hexad_generation.config import OPENERS_FILE, PRIMERS_FILE, DiscourseConfig
from hexad_generation.parsing.parser import Parser
from hexad_generation.runtime.loading import open_network

PRELOADED_GIGABYTES = 2


def read_lines(source: Source) -> Iterator[Record]:
    """Yield a prompt for each line that is not blank."""
    with source.text() as stream:
        for number, line in enumerate(stream, 1):
            if not line.isspace():
                yield Record(None, f"{source.name}, line {number}", {"prompt": line.strip()})


def write_lines(results: Iterable[Result[Prompt, CompletionResult]], out: IO[bytes]) -> None:
    """Write each prompt with each completion and its parsed relations, and any notes under it."""
    for result in results:
        lines = [f"{result.id}: failed"]
        if result.input and (output := result.output):
            lines, seed = [], "" if output.seed is None else f"  (seed {output.seed})"
            written: Sequence[Alternative | CompletionResult] = output.alternatives
            for one in written or [output]:
                labels = ", ".join(unit.relation or "none" for unit in one.units)
                lines += f"{result.input.prompt}{one.completion}  [{labels}]{seed}".split("\n")
                lines += [f"  {note}" for note in one.notes]
        out.writelines(f"{printable(line)}\n".encode() for line in lines)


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
    chat = ChatTemplate(opened.tokenizer, opened.info) if opened.info.chat_template else None
    primed = PRIMERS_FILE in bundle.manifest.checksums
    primers = orjson.loads(bundle.read(PRIMERS_FILE)) if primed else {}
    context = min(opened.info.context, parser.config.context)
    return Models(parser, decoder, vocabulary, context, chat, primers)


class RstComplete(StreamTask[Prompt, CompletionOptions, CompletionResult]):
    """Continue a text with a chosen discourse relation, such as a cause or a contrast."""

    input, options, output = Prompt, CompletionOptions, CompletionResult
    view = CompletionView
    downloads = {"txt": "Completed texts"}
    example = {"prompt": "The launch was delayed,", "relation": "Cause_NS"}
    streamed, batch_cost, unit = "completion", engine.MAX_BATCH, "prompts"
    readers = {"txt": read_lines}
    writers = {"txt": Writer(media_types.TEXT, write_lines)}

    @classmethod
    def preloads(cls, bundle: Bundle) -> bool:
        """Not a language model that takes gigabytes to download and to hold."""
        writer = DiscourseConfig.of(bundle).writer
        return not writer or GIGABYTES.get(writer.name, 0) <= PRELOADED_GIGABYTES

    def load(self, bundle: Bundle, device: str) -> None:
        """Load both networks and start the batching engine."""
        self.models = load_models(bundle, device)
        self._engine = engine.Engine(self.models, device)
        self.batch_cost = self._engine.sizer.size

    def start(
        self, item: Prompt, options: CompletionOptions, stream: Stream[CompletionResult]
    ) -> None:
        """Queue a prompt and return at once; its text and result arrive on `stream`."""
        options = options.seeded()
        for index, own in enumerate(branch(stream, options.n)):
            self._engine.add(Completion(self.models, item, options, own.emit, index), own)
