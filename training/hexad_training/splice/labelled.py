"""Tables of labelled sequences, and their division into sets that share no group or junction."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field

from hexad.errors import BadInput, unknown
from hexad.files import Source
from hexad.io import tables
from hexad.models.store import Bundle
from hexad.recipe import TrainOptions
from hexad.records import JSON_SUFFIXES, json_records
from hexad.schema import Options
from hexad_splice import dna
from hexad_splice.dna import Codes
from hexad_splice.formats.gtf import plain
from hexad_training.splice.data import GROUP_COLUMNS, cell, record_groups
from hexad_training.splice.splits import held_out, named_groups, seen_by

SUFFIXES = (*tables.SUFFIXES, *JSON_SUFFIXES)
BUCKETS = 50  # into which rows are dealt where nothing groups them
SPARE = "spare"  # a row that is learnt from, but never scored
FEWEST = 20  # rows to train on
_PLACE = re.compile(r"(.+):[+-]:\d+")  # an id such as chr2:+:1500
_GROUP = "the column that groups rows; by default chrom, then the record in an id, then gene"


class Scoring(Options):
    """The options for evaluating on a table of sequences."""

    test: str | None = Field(None, description="score only these groups, such as chr1,chr5")
    group: str | None = Field(None, description=_GROUP)


class Learning(TrainOptions):
    """The options for training on a table of sequences."""

    test: str | None = Field(None, description="groups to score on, such as chr1,chr5; else 15%")
    group: str | None = Field(None, description=_GROUP)
    species: bool = Field(False, description="each file is a species, with groups of its own")
    effort: float = Field(1, gt=0, le=100, description="scales the number of steps")


class Tuning(Learning):
    """Those options, for a recipe that also needs a validation set."""

    tune: str | None = Field(None, description="groups to tune on; else 8%")


class Example(NamedTuple):
    """One labelled sequence."""

    codes: Codes
    label: str
    mark: int  # a hash that knows it again under any name


class Entry(NamedTuple):
    """One row of `Labelled`."""

    codes: Codes
    label: str
    mark: int
    group: str  # empty where the file has none
    gene: str  # likewise
    file: str
    part: str  # the file's own `split`, or SPARE
    grouped_by: str


@dataclass(frozen=True)
class Labelled:
    """Labelled sequences, as an array for each column."""

    codes: np.ndarray  # of arrays
    label: np.ndarray
    mark: np.ndarray
    group: np.ndarray
    gene: np.ndarray
    file: np.ndarray
    part: np.ndarray
    grouped_by: np.ndarray

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> Self:
        """The table of some entries."""
        codes, *others = zip(*entries, strict=True)
        return cls.join([cls(np.fromiter(codes, object), *map(np.array, others))])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Each group gets the spelling that came first."""
        data = cls(*(np.concatenate([getattr(x, c.name) for x in parts]) for c in fields(cls)))
        names = dict.fromkeys(data.group.tolist())
        first = {plain(name): name for name in reversed(names)}
        spelt = {name: first[plain(name)] for name in names}
        data.group[:] = [spelt[name] for name in data.group.tolist()]
        return data

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    @property
    def sequences(self) -> list[Codes]:
        """Each row's base codes."""
        return list(self.codes)

    def touching(self, marks: Collection[int]) -> np.ndarray:
        """The rows with one of these marks, and the other rows of their genes."""
        found = np.isin(self.mark, list(marks))
        return found | np.isin(self.gene, self.gene[found & (self.gene != "")])


Parser = Callable[[Sequence[tables.Row]], Callable[[tables.Row, str], Example]]


def read_labelled(
    sources: Sequence[Source], parser: Parser, group: str | None, species: bool = False
) -> tuple[Labelled, dict[str, str]]:
    """`parser` sees a whole file, and gives what reads a row. The records' groups come too."""
    found, groups = [], dict[str, str]()
    for source in sources:
        if (rows := list(rows_of(source))) and "sequence" not in rows[0].cells:
            groups |= record_groups(source, rows, group)[1]
        elif rows:
            found.append((source, rows))
    if not found:
        raise BadInput("give a table with the columns sequence and label, and rows under them")
    columns = []
    for source, rows in found:
        parse, by = parser(rows), _grouping(source, rows, group, bool(groups))
        for row in rows:
            cell(source, row, "label")
            try:
                example = parse(row, dna.checked(cell(source, row, "sequence")))
            except ValueError as error:
                raise BadInput(f"{source.name}, row {row.number}: {error}") from None
            name = cell(source, row, by) if by else ""
            if by == "id":
                record = name.rsplit(":", 2)[0]
                name = groups.get(plain(record), record)
            name = f"{source.stem}:{name}" if species and name else name
            gene, part = (str(row.cells.get(key) or "") for key in ("gene", "split"))
            columns.append(
                Entry(
                    *example, name, gene, source.stem, part.lower(), "record" if by == "id" else by
                )
            )
    return Labelled.of(columns), groups


def rows_of(source: Source) -> Iterator[tables.Row]:
    if source.suffix not in JSON_SUFFIXES:
        return tables.read_table(source, ("sequence", "record"))
    return (
        tables.Row(number, dict(record.fields), str(record.error) if record.error else None)
        for number, record in enumerate(json_records(source), 1)
    )


def _grouping(source: Source, rows: Sequence[tables.Row], group: str | None, mapped: bool) -> str:
    columns = rows[0].cells
    if group and tables.column_name(group) in columns:
        return tables.column_name(group)
    if group and not mapped:
        raise BadInput(f"{source.name}: {unknown('column', group, filter(None, columns))}")
    placed = all(_PLACE.fullmatch(str(row.cells.get("id"))) for row in rows)
    return next((x for x in (*GROUP_COLUMNS, *["id"] * placed, "gene") if x in columns), "")


class Parts(NamedTuple):
    """A training, validation and test set, with the split in `words` for the report."""

    train: Labelled
    tune: Labelled
    test: Labelled
    words: str


def divide(data: Labelled, options: Learning, seen: Collection[int] = ()) -> Parts:
    """Nothing is tested that touches `seen`. Rows with no group, beside others, are only learnt."""
    group, test = data.group, options.test
    by = " or ".join(sorted(set(data.grouped_by.tolist()) - {""}))
    if not by:
        own = data.part == "test"
        by = (
            "the file's own split"
            if own.any()
            else "row, since no column names a chromosome or gene"
        )
        group = np.where(own, "test", np.char.mod("lot %d", data.mark % BUCKETS))
        test = test or ("test" if own.any() else None)
    scored = data.part != SPARE
    sizes = Counter(group[scored & (group != "")].tolist())
    if len(sizes) < 3:
        raise BadInput(
            f"training, tuning and testing each need a group of their own, and there are only "
            f"{len(sizes)} by {by}; add more, or choose another column with --set group="
        )
    known, tune = data.touching(seen), getattr(options, "tune", None)
    tested, tuned = held_out(
        sizes, test, tune, options.seed, set(group[~known].tolist()) & set(sizes)
    )
    tuned = tuned if isinstance(options, Tuning) else set()
    in_test, in_tune = np.isin(group, list(tested)), np.isin(group, list(tuned))
    testing, words = unseen(data[in_test], seen)
    in_train = ~in_test & ~in_tune & ~np.isin(data.mark, data.mark[in_test | in_tune])
    in_train &= (group != "") | (data.part != "test")  # a published test stays one
    in_tune &= scored & ~np.isin(data.mark, data.mark[in_test])
    if in_train.sum() < FEWEST or (tuned and not in_tune.any()):
        raise BadInput(
            f"{in_train.sum()} rows are left to train on, and it takes {FEWEST}; add more"
        )
    train, tuned_on = data[in_train], data[in_tune]
    tuning = f"; tuned on {_described(tuned_on)}" * bool(tuned)
    words = f"by {by}: trained on {_described(train)}{tuning}; scored on {words}"
    return Parts(train, tuned_on, testing, words)


def unseen(data: Labelled, seen: Collection[int]) -> tuple[Labelled, str]:
    data = data[data.part != SPARE]
    fresh = data[~data.touching(seen)]
    if not len(fresh):
        raise BadInput("the model learnt from every row that was to be scored; give it others")
    left_out = len(data) - len(fresh)
    return fresh, _described(fresh) + f", leaving out {left_out:,} that it had met" * bool(left_out)


def to_score(data: Labelled, bundle: Bundle, options: Scoring) -> tuple[Labelled, str]:
    if options.test:
        named = np.where(data.group == "", data.part, data.group)
        data = data[np.isin(named, list(named_groups(options.test, set(named.tolist()))))]
    fresh, words = unseen(data, seen_by(bundle))
    return fresh, f"rows that the model has not seen: {words}"


def _described(data: Labelled) -> str:
    groups = sorted(set(data.group.tolist()) - {""})
    names = ", ".join(groups) if len(groups) <= 10 else f"{len(groups)} groups"
    return f"{len(data):,} rows" + f" of {names}" * bool(groups)
