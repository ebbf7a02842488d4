"""The task rst-parse."""

from collections.abc import Iterator, Sequence

from hexad.cancellation import ThreadPool
from hexad.errors import BadInput, TooLarge
from hexad.files import Source
from hexad.io import media_types
from hexad.models.store import Bundle
from hexad.runtime.device import accelerated
from hexad.schema import Options
from hexad.task import Progress, Record, Task, Writer
from hexad_generation.parsing import drawing, formats, trees
from hexad_generation.parsing.parser import Parser
from hexad_generation.parsing.schemas import MAX_CHARACTERS, Document, ParseResult, Unit
from hexad_generation.parsing.segments import segment, token_scores


def read_document(source: Source) -> Iterator[Record]:
    """Line ends stay as they are, so that offsets index the file's own text."""
    with source.text(newline="") as stream:
        text = stream.read(MAX_CHARACTERS + 1)
        if "\0" in text:
            raise BadInput("this is not plain UTF-8 text; save it as that")
        if len(text) > MAX_CHARACTERS:
            raise TooLarge(f"it has over {MAX_CHARACTERS:,} characters; split it")
    yield Record(source.stem, source.name, {"text": text})


class RstParse(Task[Document, Options, ParseResult]):
    """A text's discourse units and its RST tree, in English or Spanish."""

    input, options, output = Document, Options, ParseResult
    example = {"text": "The launch was delayed, because the wind had risen. The crew went home."}
    batch_cost, unit = 4000, "characters"
    readers = {"txt": read_document, "md": read_document}
    writers = {
        "rs3": Writer("application/xml", formats.write_rs3),
        "dis": Writer(media_types.TEXT, formats.write_dis),
        "svg": Writer("image/svg+xml", drawing.write_svg),
        "txt": Writer(media_types.TEXT, formats.write_outline),
    }

    def load(self, bundle: Bundle, device: str) -> None:
        """Load the bundle's parser onto `device`."""
        self.parser = Parser(bundle, device, pass_per_core=True)
        if accelerated(device):
            self.batch_cost = 128_000

    def cost(self, item: Document) -> float:
        """Return the document's length in characters."""
        return len(item.text)

    def predict(
        self, batch: Sequence[Document], options: Options, progress: Progress
    ) -> list[ParseResult]:
        """Return each document's units and tree."""
        # A short text has one pass at a time to run.
        with ThreadPool(self.parser.workers) as threads:
            each = threads.map if len(batch) > 1 else map
            return list(each(lambda item: self._parse(item.text, progress), batch))

    def _parse(self, text: str, progress: Progress) -> ParseResult:
        tokens = self.parser.pair_tokenizer.tokens(text)
        if not tokens.ids:
            raise BadInput("text: it is empty; fill it in")
        outputs = token_scores(
            self.parser, tokens.ids, lambda share: progress(share * len(text) / 3)
        )
        found = segment(text, tokens, outputs)
        tree = trees.build(found.split_scores, 0, len(found.ids) - 1)
        trees.label_relations(
            self.parser, tree, found.ids, lambda share: progress(share * len(text) * 2 / 3)
        )
        # The first unit takes in whatever the tokenizer passed over before it.
        starts = [len(text) - len(text.lstrip()), *found.starts[1:]]
        pieces = [text[a:b].rstrip() for a, b in zip(starts, [*starts[1:], None], strict=True)]
        units = [Unit(start=a, end=a + len(x), text=x) for a, x in zip(starts, pieces, strict=True)]
        return ParseResult(units=units, tree=tree)
