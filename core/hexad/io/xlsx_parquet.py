"""The rows of xlsx and Parquet files, for `tables`. An upload's are parsed in confinement."""

import io
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from hexad import confined
from hexad.errors import TooLarge, needs
from hexad.files import Source

Rows = Sequence[Sequence[Any]]
NO_WORKBOOK = "this is not a readable workbook; save it again as .xlsx"
NO_PARQUET = "this is not a readable Parquet file; copy or write it again"
SPRAWLS = "a sheet spans too many cells; delete any stray ones far from the table"
CELL = 8  # bytes, however empty


def workbook(source: Source) -> dict[str, Rows]:
    """By each sheet's name."""
    return confined.call(_workbook, source)


def _workbook(source: Source) -> dict[str, Rows]:
    with needs("tables"):
        from python_calamine import CalamineError, CalamineWorkbook
    with source.binary() as raw:
        content = io.BytesIO(raw.read())
    with confined.unreadable(NO_WORKBOOK):
        if content.getvalue().startswith(b"PK"):  # an old .xls may have been renamed
            confined.zip_size(source, content)
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        if not book.sheet_names:
            raise ValueError
        try:
            return {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
                for name in book.sheet_names
            }
        except CalamineError as error:
            if "cell limit" in str(error).lower():
                raise TooLarge(SPRAWLS) from None
            raise


def parquet(source: Source) -> Iterator[Sequence[Any]]:
    """The columns' names, and then each row."""
    return chain.from_iterable(confined.pieces(_parquet, source))


def _parquet(source: Source) -> Iterator[Rows]:
    with needs("tables"):
        import pyarrow.parquet
    with source.binary() as raw, confined.unreadable(NO_PARQUET):
        table = pyarrow.parquet.ParquetFile(raw)
        groups = [table.metadata.row_group(n) for n in range(table.num_row_groups)]
        source.check_unpacked(
            sum(max(x.total_byte_size, CELL * x.num_rows * x.num_columns) for x in groups)
        )
        yield [table.schema_arrow.names]
        for batch in table.iter_batches(1024):
            yield list(zip(*(column.to_pylist() for column in batch.columns), strict=True))
