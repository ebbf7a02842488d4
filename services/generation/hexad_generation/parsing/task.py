"""The task rst-parse."""

from collections.abc import Iterator, Sequence

from hexad.errors import BadInput, TooLarge
from hexad.files import Source
from hexad.io import media_types
from hexad.models.store import Bundle
from hexad.runtime.device import accelerated
from hexad.schema import Options
from hexad.task import Progress, Record, Task, Writer
from hexad_generation.parsing import drawing, formats, trees
from hexad_generation.parsing.console import TreeView
from hexad_generation.parsing.documents import Draft
from hexad_generation.parsing.parser import Parser
from hexad_generation.parsing.schemas import MAX_CHARACTERS, Document, ParseResult
from hexad_generation.parsing.segments import token_scores

MARKDOWN = ("md", "markdown")


def read_document(source: Source) -> Iterator[Record]:
    """Line ends stay as they are, so that offsets index the file's own text."""
    with source.text(newline="") as stream:
        text = stream.read(MAX_CHARACTERS + 1)
        if "\0" in text:
            raise BadInput("this is not plain UTF-8 text; save it as that")
        if len(text) > MAX_CHARACTERS:
            raise TooLarge(f"it has over {MAX_CHARACTERS:,} characters; split it")
    markdown = source.suffix in MARKDOWN or None
    yield Record(source.stem, source.name, {"text": text, "markdown": markdown})


class RstParse(Task[Document, Options, ParseResult]):
    """A text's discourse units and its RST tree, in English or Spanish."""

    input, options, output = Document, Options, ParseResult
    view = TreeView
    downloads = {"rs3": "Tree for rstWeb", "svg": "Drawing", "dis": "Tree in brackets"}
    example = {"text": "The launch was delayed, because the wind had risen. The crew went home."}
    batch_cost, unit = 4000, "characters"
    readers = dict.fromkeys(("txt", *MARKDOWN), read_document)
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
        """Return each document's units and tree. Documents share the encoder's passes."""
        parser = self.parser
        drafts = list(parser.map(lambda item: Draft(item, parser.pair_tokenizer), batch))
        cost = sum(map(self.cost, batch))
        scores = token_scores(
            parser, [draft.tokens.ids for draft in drafts], lambda share: progress(share * cost / 3)
        )
        found = [draft.structure(own) for draft, own in zip(drafts, scores, strict=True)]
        trees.label_relations(
            parser, [tree for _, tree in found], lambda share: progress(share * cost * 2 / 3)
        )
        return [result for result, _ in found]
