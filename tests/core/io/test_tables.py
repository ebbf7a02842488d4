import csv
import gzip
import io

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexad.errors import BadInput
from hexad.files import Source
from hexad.io.tables import read_table

EXPECTED = [{"id": "a", "text": "one, two"}, {"id": "b", "text": "three"}]


def read(path, content=None):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_table(Source.of(path), ["text"]))


@pytest.mark.parametrize(
    "content",
    [
        'id,text\na,"one, two"\nb,three',
        "\ufeffID;Text\r\na;one, two\r\nb;three\r\n",
        "sep=|\nid|text\na|one, two\nb|three\n",
        'The "June export, part 1\n\n id \t TEXT \n\na\tone, two\n\t\nb\t three \n',
        '"id", "text"\ra, "one, two"\rb, "three",,\r',
        '```csv\nid,text\na,"one, two"\nb,three\n```\n',
        gzip.compress(b"#id\ttext\na\tone, two\nb\tthree\n"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert [row.cells for row in read(tmp_path / "t.csv", content)] == EXPECTED


cells = st.text('ab ,;\t|"\né', min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_cells_come_back(tmp_path_factory, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("id", "text"), *rows])
    found = read(tmp_path_factory.mktemp("table") / "t.csv", text.getvalue())
    assert [tuple(row.cells.values()) for row in found] == rows


def test_workbooks_and_parquet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in [["A title"], [], ["Id", "Text"], ["a", "one, two"], [], ["b", "three"], [7, "x"]]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    rows = read(tmp_path / "t.xlsx")
    assert [row.cells for row in rows[:2]] == EXPECTED
    assert (rows[2].number, repr(rows[2].cells["id"])) == (7, "7")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(EXPECTED), tmp_path / "t.parquet")
    assert [row.cells for row in read(tmp_path / "t.parquet")] == EXPECTED


def test_a_row_that_spills_over_fails_alone(tmp_path):
    rows = read(tmp_path / "t.csv", "id,text\na,one, two\nb,three\n")
    assert "more cells" in rows[0].problem and rows[1].problem is None


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "id,review\n1,fine\n", "no column is named text; its columns are: id, review"),
        ("t.csv", "", "it is empty"),
        ("t.csv", "text,Text\na,b\n", "two columns are named text"),
        ("t.csv", 'id,text\n1,"open\n2,b\n', "line 2: a quote is not closed"),
        ("t.csv", "id,text\n1,é\n".encode("cp1252"), "save it as UTF-8"),
        ("t.xlsx", "id,text\n", "not a readable workbook"),
        ("t.parquet", "id,text\n", "not a readable Parquet file"),
    ],
)
def test_errors_name_the_file_and_the_cause(tmp_path, name, content, message):
    with pytest.raises(BadInput, match=f"^{name}: .*{message}"):
        read(tmp_path / name, content)
