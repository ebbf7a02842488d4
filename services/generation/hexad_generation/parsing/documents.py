"""One document on its way through the parser."""

import re

import numpy as np

from hexad.errors import BadInput
from hexad_generation.parsing import trees
from hexad_generation.parsing.framing import SPLIT, PairTokenizer
from hexad_generation.parsing.markdown import looks_like_markdown, read_markdown
from hexad_generation.parsing.outline import Outline
from hexad_generation.parsing.schemas import Document, ParseResult, Unit
from hexad_generation.parsing.segments import PARAGRAPH_BONUS, segment


def _outline(item: Document) -> Outline:
    if item.markdown or (item.markdown is None and looks_like_markdown(item.text)):
        return read_markdown(item.text, indented_code=bool(item.markdown))
    return Outline.plain(item.text)


class Draft:
    """A document's `tokens`; then, given their scores, its units and its tree."""

    def __init__(self, item: Document, tokenizer: PairTokenizer) -> None:
        self._item, self._outline = item, _outline(item)
        tokens = tokenizer.tokens(self._outline.prose)
        if not tokens.ids:
            raise BadInput("text: it is empty, or only markup; fill it in")
        self._places = self._outline.shown[tokens.offsets]  # in the outline's content
        self.tokens = tokens._replace(
            can_start=tokens.can_start & ~self._outline.bound[self._places]
        )

    def structure(self, outputs: np.ndarray) -> tuple[ParseResult, trees.Unlabelled]:
        """Return the result, and what labelling its tree needs, from the tokens' scores."""
        outline, ids = self._outline, self.tokens.ids
        firsts = segment(outline.prose, self.tokens, outputs)
        openings = self._places.searchsorted([x.start for x in outline.blocks]).clip(
            0, len(ids) - 1
        )
        deepest = max((block.depth for block in outline.blocks), default=0)
        outputs[openings, SPLIT] += [PARAGRAPH_BONUS * (deepest - x.depth) for x in outline.blocks]
        units, notes = self._own_units() or outline.units(self._places[firsts].tolist()), []
        if self._item.units and (count := self._words_outside(units)):
            notes.append(
                f"The text has words in none of the given units, and so not in the tree: {count:,}."
            )
        cuts = outline.offsets[self._places].searchsorted([(x.start, x.end) for x in units])
        starts = cuts[:, 0].clip(0, len(ids) - 1)
        tree = trees.build(outputs[starts, SPLIT], 0, len(units) - 1)
        settled = {at: x.label for at, x in zip(openings.tolist(), outline.blocks, strict=True)}
        known = [settled.get(start) for start in starts.tolist()]
        result = ParseResult(units=units, tree=tree, notes=notes)
        return result, trees.Unlabelled(tree, [ids[a:b] for a, b in cuts.tolist()], known)

    def _own_units(self) -> list[Unit]:
        text, spans = self._item.text, self._item.units or ()
        return [Unit(start=x.start, end=x.end, text=text[x.start : x.end]) for x in spans]

    def _words_outside(self, units: list[Unit]) -> int:
        outline, inside = self._outline, np.zeros(len(self._item.text) + 1, bool)
        for unit in units:
            inside[unit.start : unit.end] = True
        starts = [word.start() for word in re.finditer(r"\w+", outline.prose)]
        return int((~inside[outline.offsets[outline.shown[starts]]]).sum())
