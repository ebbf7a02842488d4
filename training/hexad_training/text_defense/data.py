"""Labelled texts and perturbed pairs: reading them, naming their labels, and splitting them."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from typing import Any, TypeVar

from pydantic import ValidationError

from hexad.errors import BadInput
from hexad.files import Source
from hexad.records import column_records
from hexad.schema import Schema, explain
from hexad_text_defense.rows import Columns, Label, Row, Text, folded, spellings
from hexad_text_defense.words import WORD, cleaned

TEST_SHARE, MOST_TESTED = 0.15, 1000
Checked = TypeVar("Checked", bound=Schema)


class Pair(Schema):
    """An attacked text, and the text and label that it came from."""

    original: Text | None = None
    perturbed: Text
    label: Label


@dataclass(frozen=True)
class Example:
    """A labelled text, or a perturbed pair, and the name of its file."""

    text: str | None  # a pair's original may be unknown
    perturbed: str | None
    label: str
    file: str

    @property
    def group(self) -> int:
        """The same for a text however it is spaced and punctuated, and for all its attacks."""
        text = self.text or self.perturbed or ""
        return zlib.crc32(("".join(WORD.findall(text.lower())).replace("'", "") or text).encode())


def checked(
    source: Source, options: Columns, schema_of: Callable[[Mapping[str, Any]], type[Checked]]
) -> list[Checked]:
    """A file's rows, each by the schema that fits its fields. Raises `BadInput` at a bad one."""
    columns = {"text": [options.text_column, "perturbed"], "label": [options.label_column]}
    rows = []
    for record in column_records(source, Row, columns):
        if record.error:
            raise BadInput(f"{record.place}: {record.error}")
        try:
            rows.append(schema_of(record.fields).model_validate(record.fields))
        except ValidationError as error:
            raise BadInput(f"{record.place}: {explain(error)}") from None
    return rows


def read(data: Sequence[Source], options: Columns) -> list[Example]:
    """The texts and pairs of some files, cleaned, with one spelling for each label."""

    def schema_of(fields: Mapping[str, Any]) -> type[Pair | Row]:
        return Pair if "perturbed" in fields and "text" not in fields else Row

    examples = [
        Example(cleaned(row.text), None, row.label, source.name)
        if isinstance(row, Row)
        else Example(
            row.original and cleaned(row.original), cleaned(row.perturbed), row.label, source.name
        )
        for source in data
        for row in checked(source, options, schema_of)
    ]
    usual = spellings(example.label for example in examples)
    return [replace(example, label=usual[example.label]) for example in examples]


def labels_of(examples: Iterable[Example]) -> list[str]:
    """Numbers in their order, then words."""
    found = {example.label for example in examples}
    if len(found) < 2:
        raise BadInput(f"every row has the label {found.pop()}; two labels or more are needed")
    return sorted(found, key=lambda label: (not label.isdecimal(), label.zfill(20), label))


def numbering(examples: Iterable[Example], labels: Sequence[str], hint: str = "") -> dict[str, int]:
    """Where each of the data's labels is among `labels`: by its name, or else by its number."""
    places = {folded(label): index for index, label in enumerate(labels)}
    if not any(map(str.isdecimal, labels)):
        places |= {str(index): index for index in range(len(labels))}
    files = {example.label: example.file for example in examples}
    for label, file in files.items():
        if folded(label) not in places:
            raise BadInput(
                f"{file}: the label {label!r} is not one of the model's, which are "
                f"{', '.join(labels)}; use those, or their numbers from 0{hint}"
            )
    return {label: places[folded(label)] for label in files}


def split(
    examples: Sequence[Example], pattern: str | None, seed: int
) -> tuple[list[Example], list[Example], str]:
    """To train on, to test on, and how they were divided. Perturbed pairs are only tested on."""
    plain = [x for x in examples if x.perturbed is None]
    if pattern:
        held = [x for x in plain if fnmatch(x.file, pattern)]
        if not any(fnmatch(x.file, pattern) for x in examples):
            raise BadInput(f"option test: no file's name fits {pattern}")
    else:
        order = sorted({x.group for x in plain}, key=lambda x: zlib.crc32(b"%d %d" % (seed, x)))
        chosen = set(order[: min(round(TEST_SHARE * len(order)), MOST_TESTED)])
        held = [x for x in plain if x.group in chosen]
    test = held + [x for x in examples if x.perturbed is not None]
    tested = {x.group for x in test}
    train = [x for x in plain if x.group not in tested]
    if len(train) < 10 or not test:
        raise BadInput(
            f"{len(train)} rows to train on and {len(test)} to test on are too few; "
            "give at least 20 different labelled texts, besides any perturbed pairs"
        )
    how = f"the files {pattern}" if pattern else "at random"
    return train, test, f"by text, {how}: {len(train):,} rows to train and {len(test):,} to test"
