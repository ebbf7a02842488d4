"""Read a treebank: pairs of units with their relation, segmented documents, and their trees."""

import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self, TypeVar

from pydantic import Field, ValidationError, field_validator, model_validator

from hexad.errors import BadInput
from hexad.files import Source
from hexad.io import tables
from hexad.records import json_records, table_records
from hexad.schema import Schema, explain
from hexad_generation.parsing.labels import LABEL, RESULT, SAME_UNIT

HELD_OUT = 0.15
_NODE = re.compile(
    r"\(\s*(Root|Nucleus|Satellite)\s*\((?:span|leaf) (\d+) ?(\d*)\)(?:\s*\(rel2par ([^)]*)\))?"
)


class Row(Schema):
    """A treebank record, with the document and the file that it came from."""

    doc: str = ""
    file: str = ""

    @field_validator("doc", mode="before")
    @classmethod
    def _named(cls, doc: object) -> str:
        return str(doc)


class Pair(Row):
    """Two units and their relation, such as Cause_NS."""

    left: str = Field(pattern=r"\S")
    right: str = Field(pattern=r"\S")
    label: str
    relation: str = ""  # the treebank's own name

    @field_validator("label")
    @classmethod
    def _has_nuclearity(cls, label: str) -> str:
        name, _, nuclearity = label.strip().rpartition("_")
        if not LABEL.fullmatch(label := f"{name.title()}_{nuclearity.upper()}"):
            raise ValueError("write it as a name and a nuclearity, such as Cause_NS")
        return label

    @property
    def target(self) -> str:
        """The class to train on: the label, with results told apart from causes."""
        is_result = self.label == "Cause_NS" and "result" in self.relation.lower()
        return RESULT if is_result else self.label


class Sentence(Schema):
    """A sentence, with the character offset at which each of its units (EDUs) starts."""

    text: str = Field(pattern=r"\S")
    edu_starts: list[int]

    @model_validator(mode="after")
    def _inside(self) -> Self:
        if any(a >= b for a, b in pairwise([-1, *self.edu_starts, len(self.text)])):
            raise ValueError("edu_starts must be rising character offsets within the text")
        return self


class Span(NamedTuple):
    """A node of a binary tree over the units `first` to `last`; `split` opens its right child."""

    first: int
    split: int
    last: int
    nuclearity: str
    same_unit: bool


class Document(Row):
    """A segmented document, with its tree's inner nodes if it has one."""

    sentences: list[Sentence] = Field(min_length=1)
    spans: list[Span] = []

    @property
    def text(self) -> str:
        """The sentences, joined by spaces."""
        return " ".join(sentence.text for sentence in self.sentences)

    @property
    def sentence_starts(self) -> list[int]:
        """Each sentence's character offset in `text`."""
        return [0, *accumulate(len(sentence.text) + 1 for sentence in self.sentences[:-1])]

    @property
    def starts(self) -> list[int]:
        """Each unit's character offset in `text`."""
        offsets = zip(self.sentence_starts, self.sentences, strict=True)
        return [place + start for place, sentence in offsets for start in sentence.edu_starts]

    def same_unit_pairs(self) -> Iterator[Pair]:
        """The halves of its interrupted units, which lists of relations leave out."""
        text = self.text
        heads: dict[tuple[int, int], str] = {}
        units = [text[a:b].strip() for a, b in pairwise([*self.starts, len(text)])]
        for first, split, last, nuclearity, same_unit in reversed(self.spans):
            left = heads.get((first, split - 1), units[first])
            right = heads.get((split, last), units[split])
            heads[first, last] = right if nuclearity == "SN" else left
            if same_unit:
                yield Pair(doc=self.doc, file=self.file, left=left, right=right, label=SAME_UNIT)


class Tree(Row):
    """A document's tree in RST-DT's .dis brackets."""

    dis: str


def spans_of(dis: str, units: int) -> list[Span]:
    """The inner nodes of a binary tree in RST-DT's brackets, parents first."""
    nodes = {
        (int(first) - 1, int(last or first) - 1): (role, relation.lower())
        for role, first, last, relation in _NODE.findall(re.sub("(?s)_!.*?_!", "", dis))
    }
    spans = []
    for (first, last), (start, end) in pairwise(nodes):
        if first < last and start == first and (end + 1, last) in nodes:
            (left, relation), (right, _) = nodes[first, end], nodes[end + 1, last]
            spans.append(Span(first, end + 1, last, left[0] + right[0], relation == "same-unit"))
    if len(spans) != units - 1 or (0, units - 1) not in nodes:
        raise BadInput(f"dis must be a binary tree over the document's {units} units")
    return spans


RowT = TypeVar("RowT", bound=Row)


@dataclass
class Corpus:
    """A treebank's relation pairs and segmented documents."""

    pairs: list[Pair] = field(default_factory=list)
    documents: list[Document] = field(default_factory=list)

    @classmethod
    def read(cls, data: Sequence[Source]) -> Self:
        """A record's kind is told by its fields."""
        corpus, trees = cls(), []
        for source in data:
            for place, row in _rows(source):
                if isinstance(row, Pair):
                    corpus.pairs.append(row)
                elif isinstance(row, Document):
                    corpus.documents.append(row)
                else:
                    trees.append((place, row))
        documents = {document.doc: document for document in corpus.documents}
        for place, tree in trees:
            if not (document := documents.get(tree.doc)):
                raise BadInput(f"{place}: give the file with the sentences of {tree.doc} too")
            try:
                document.spans = spans_of(tree.dis, len(document.starts))
            except BadInput as error:
                raise BadInput(f"{place}: {error}") from None
        return corpus

    def only(self, docs: set[str]) -> "Corpus":
        """Return the part that belongs to the documents `docs`."""
        return Corpus(_within(self.pairs, docs), _within(self.documents, docs))

    def docs(self, files: str = "*") -> set[str]:
        """Return the names of the documents in the files that match a pattern."""
        return {row.doc for row in (*self.pairs, *self.documents) if fnmatch(row.file, files)}

    def split(self, test: str | None, leave_out: str, seed: int) -> tuple["Corpus", "Corpus"]:
        """Whole documents to train on and to test on. Both arguments are patterns."""
        docs = sorted(self.docs(), key=lambda doc: zlib.crc32(f"{seed} {doc}".encode()))
        held = self.docs(test) if test else set(docs[: max(1, round(HELD_OUT * len(docs)))])
        if not held:
            raise BadInput(f"test={test} matches none of the files")
        patterns = [pattern.strip() for pattern in leave_out.split(",")]
        kept = {doc for doc in docs if not any(fnmatch(doc, x) for x in patterns)} - held
        if not kept:
            raise BadInput("no document is left to train on; give more, named in a `doc` field")
        return self.only(kept), self.only(held)


def _within(rows: list[RowT], docs: set[str]) -> list[RowT]:
    return [row for row in rows if row.doc in docs]


def _rows(source: Source) -> Iterator[tuple[str, Any]]:
    is_table = source.suffix in tables.SUFFIXES
    records = list(table_records(source, Pair) if is_table else json_records(source))
    if not records:
        raise BadInput(f"{source.name}: there are no records in it")
    for record in records:
        if record.error:
            raise BadInput(f"{record.place}: {record.error}")
        fields = record.fields
        kind = Document if "sentences" in fields else Tree if "dis" in fields else Pair
        # With no document named, pairs that share a left side stay on one side of a split.
        doc = fields.get("doc") or fields.get("left") or record.place
        try:
            yield record.place, kind.model_validate({**fields, "doc": doc, "file": source.name})
        except ValidationError as error:
            raise BadInput(f"{record.place}: {explain(error)}") from None
