"""A copy of a data set without its flagged rows."""

import csv
import io
from collections.abc import Sequence

import orjson

from hexad.task import Result, Saved
from hexad_text_defense.audit.schemas import Verdict
from hexad_text_defense.rows import Row

SEPARATORS = {"csv": ",", "tsv": "\t", "tab": "\t"}


def cleaned_copy(results: Sequence[Result[Row, Verdict]]) -> dict[str, bytes]:
    """Every column, with its cells unchanged, and the rows that could not be judged too.

    It is CSV only if the input was: there, no text can turn into a formula that was not one.
    """
    kept = [_saved(x) for x in results if not (x.output and x.output.flagged)]
    rows = [row for row in kept if row]
    shapes = {(row.suffix, tuple(name for name, _ in row.cells if name)) for row in rows}
    if len(shapes) != 1 or (suffix := rows[0].suffix) not in SEPARATORS:
        lines = (orjson.dumps(dict(row.cells), default=str) + b"\n" for row in rows)
        return {"cleaned.jsonl": b"".join(lines)}
    text = io.StringIO()
    table = csv.writer(text, delimiter=SEPARATORS[suffix])
    table.writerow(name for name, _ in min((row.cells for row in rows), key=len))
    table.writerows((cell for _, cell in row.cells) for row in rows)
    return {f"cleaned.{suffix}": text.getvalue().encode()}


def _saved(result: Result[Row, Verdict]) -> Saved | None:
    """A request's `inputs` come from no file."""
    if result.saved or not result.input:
        return result.saved
    return Saved("jsonl", [("id", result.id), *result.input])
