import io
from datetime import datetime

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from hexad.files import Source
from hexad.task import Result
from hexad_text_defense.audit.cleaned_copy import cleaned_copy
from hexad_text_defense.audit.schemas import Auditing, Finding
from hexad_text_defense.audit.task import TextAudit


def without_drops(*paths):
    """The copy, had the audit flagged the rows whose text starts with "drop"."""
    results = []
    for record in TextAudit.read([*map(Source.of, paths)], Auditing()):
        flagged = record.fields["text"].startswith("drop")
        finding = Finding(suspicion=0, flagged=flagged, reason="", group=None)
        results.append(Result(0, record.place, output=finding, saved=record.saved))
    return cleaned_copy(results)


@pytest.mark.parametrize(
    ("name", "before", "dropped", "after"),
    [
        ("a.csv", '\ufeffTitle\r\ntext;label\r\n"a\r\nb";1\r\n', '"drop\r\nit";0\r\n', 'c; "2"'),
        ("a.tsv", "text\tlabel\n", "drop\t0\n", "caf\xe9\u2028x\t1\n"),
        ("a.jsonl", '{"text": "a",  "label": 1.0}\n', '{"text":"drop","label":0}\n', ""),
    ],
)
def test_a_text_file_loses_only_the_flagged_rows_bytes(tmp_path, name, before, dropped, after):
    (path := tmp_path / name).write_bytes((before + dropped + after).encode())
    assert without_drops(path) == {f"cleaned{path.suffix}": (before + after).encode()}


def test_files_of_one_form_are_joined_and_others_become_json_lines(tmp_path):
    contents = "text,label\na,1", "\ufefftext,label\ndrop,1\nb,2\n", "text;label\nc;3\n"
    paths = [tmp_path / f"{number}.csv" for number in range(3)]
    for path, content in zip(paths, contents, strict=True):
        path.write_text(content, "utf-8")
    assert without_drops(*paths[:2]) == {"cleaned.csv": b"text,label\na,1\nb,2\n"}
    assert without_drops(*paths)["cleaned.jsonl"].count(b"\n") == 3


def test_a_workbook_keeps_its_types_and_gains_no_formula(tmp_path):
    day, book = datetime(2024, 5, 1, 12), openpyxl.Workbook()
    rows = [("text", "label", "when"), ("=1+1", 1, day), ("drop", 0, day), ("{=A1}", 2.5, None)]
    for row in rows:
        book.active.append(row)
    book.active["A2"].data_type = "s"
    book.save(path := tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(io.BytesIO(without_drops(path)["cleaned.xlsx"])).active
    assert [*sheet.values] == [rows[0], rows[1], rows[3]]
    assert {cell.data_type for cell in sheet["A"]} == {"s"}


def test_parquet_keeps_its_schema(tmp_path):
    labels = pyarrow.array([1, 0, 1], pyarrow.int8())
    table = pyarrow.table({"text": ["a", "drop", "b"], "label": labels, "more": [[1], [], None]})
    pyarrow.parquet.write_table(table, path := tmp_path / "a.parquet")
    copy = pyarrow.parquet.read_table(io.BytesIO(without_drops(path)["cleaned.parquet"]))
    assert copy.equals(pyarrow.parquet.read_table(path).take([0, 2]))
