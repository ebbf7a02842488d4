"""What is gathered for the console and for -o NAME.html."""

import json
from io import BytesIO

import pytest

from hexad import pictures, records, view
from hexad.errors import BadInput
from hexad.files import Source
from hexad.io.writers import find_writer
from hexad.schema import Options, Schema
from hexad.task import Output, Result, Task, Writer


class Hit(Schema):
    at: int
    score: float


class Hits(Output):
    hits: list[Hit]
    fit: dict[str, float] = {"r2": 0.5}
    notes: list[str] = []


class Finder(Task):
    input, options, output, rows = Schema, Options, Hits, "hits"


def found(name, *scores, notes=()):
    hits = [Hit(at=at, score=score) for at, score in enumerate(scores)]
    return Result(name, name, output=Hits(hits=hits, notes=notes))


def written(task, results, form="view"):
    find_writer(task, "finder", "1", form).write(iter(results), out := BytesIO())
    return json.loads(out.getvalue()) if form == "view" else out.getvalue().decode()


def test_a_task_with_no_view_shows_all_its_fields():
    shown = written(Finder, [found("a", 0.25, notes=["thin"])])
    assert (shown["notes"][0]["text"], shown["facts"]) == ("thin", [["Fit: r2", 0.5]])
    assert [(x["columns"], x["rows"]) for x in shown["tables"]] == [(["At", "Score"], [[0, 0.25]])]


def test_many_records_share_their_notes_and_keep_their_highest_rows(monkeypatch):
    class Ranked(Finder):
        view = type("ByScore", (view.View,), {"sorted_by": "Score"})

    monkeypatch.setattr(view, "MOST_ROWS", 3)
    results = [found(f"r{n}", n % 50, notes=["thin"]) for n in range(60)]
    shown = written(Ranked, [*results, Result("x", "x", error=BadInput("x: empty"))])
    assert shown["notes"] == [{"text": "thin", "records": ["r0", "r1", "r2"], "count": 60}]
    assert (shown["records"], shown["failures"]) == (61, ["x: empty"])
    hits = shown["tables"][0]
    assert (hits["total"], [row[0] for row in hits["rows"]]) == (60, ["r49", "r48", "r47"])


def test_a_figure_that_fails_costs_no_result():
    class Undrawable(Finder):
        writers = {"png": Writer("image/png", lambda results, out: 1 / 0)}

    shown = written(Undrawable, [found("a", 1)])
    assert "could not be drawn" in shown["notes"][0]["text"] and shown["tables"][0]["rows"]


def test_a_page_keeps_users_text_as_text_and_can_be_read_without_scripts():
    page = written(Finder, [found("a", 0.25, notes=["</script><b>"])], "html")
    assert "<b>" not in page and "&lt;/script&gt;&lt;b&gt;" in page
    assert "<td>0</td><td>0.25</td>" in page and len(page) < 40_000  # no chart, so no Plotly


def test_a_picture_of_too_many_records_draws_the_first_and_says_so():
    results = iter([found(str(n)) for n in range(5)])
    figure, panels = pictures.panels(results, 2)
    assert len(panels) == 2 and "the first 2 of 5" in figure.get_suptitle()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Review,Stars\nfine,1\n"),
        ("a.csv", '\ufeffMy diners, 2024\r\n\r\nReview;Stars\r\nfine, yes, very;1\r\n"a;b";2\r\n'),
        ("a.csv", "Export,\n,\nReview,Stars\nfine,1\ngood,\nbad,2\n"),
        ("a.tsv", "Review\tStars\nfine, really\t1\n"),
        ("a.jsonl", '{"Review": "fine"}\n{"Review": "good", "Stars": 1}\n'),
    ],
)
def test_a_tables_columns_are_found_with_none_known(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert records.column_names(Source.of(tmp_path / name)) == ["Review", "Stars"]
