"""How a task appears in the console and in `-o NAME.html`. A task with no `view` gets `View`."""

import logging
import math
from base64 import b64encode
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from itertools import accumulate
from typing import Any, ClassVar

import orjson

from hexad import pages
from hexad.task import Result, Task

Scored = Result[Any, Any]  # one with an output
Row = Mapping[str, Any]  # cells, by their column's title
MOST_ROWS, MOST_FIGURES, MOST_MESSAGES = 50_000, 24, 100
MOST_FILES, CHARACTERS = 12, 1000  # that get a button each; in a cell
FIGURE_BYTES, TABLE_BYTES = 24 * 2**20, 8 * 2**20  # of all figures; of each table
BLUE, ORANGE, GREEN, GREY = "#2f86c9", "#e0701a", "#12a37f", "#8c939d"  # on white and on black
TABLES = {"csv": "A table with a header row", "jsonl": "JSON Lines"}
DOWNLOADS = {"csv": "Table", "html": "This page"}
MORE_DOWNLOADS = {"tsv": "Table", "parquet": "Table", "jsonl": "Every field", "txt": "Plain text"}
OWN_DOWNLOADS = {"zip": "All files", "png": "Picture"}
log = logging.getLogger(__name__)


@dataclass
class Figure:
    """A chart, a picture or some text, or a chart with text under it. One is shown at a time.

    `traces` and `layout` are Plotly's, as plain JSON. Their strings are shown as text, except for
    a `hovertemplate`, which must hold none of the user's. `html` is made with `pages.tag`.
    """

    title: str
    traces: Sequence[Mapping[str, Any]] = ()
    layout: Mapping[str, Any] = field(default_factory=dict)
    caption: str = ""
    html: str = ""
    image: str = ""  # a data: URL
    chosen: bool = False  # shown at first, though others come before it


@dataclass
class Table:
    """Rows to sort, filter and page. Of too many it keeps the first, or the highest `by`."""

    title: str
    caption: str = ""
    by: str = ""  # a column of numbers, which it is sorted by at first
    rows: list[Row] = field(default_factory=list)
    total: int = 0

    def add(self, rows: Iterable[Row]) -> None:
        """Append rows. A column that all of them leave empty is not shown."""
        for row in rows:
            self.total += 1
            if self.by or self.total <= MOST_ROWS:
                self.rows.append({title: _cell(value) for title, value in row.items()})
            if len(self.rows) > 2 * MOST_ROWS:
                self._trim()

    def _trim(self) -> None:
        if self.by:
            self.rows.sort(key=lambda row: -(row.get(self.by) or 0))
        del self.rows[MOST_ROWS:]

    def to_json(self, without: str) -> dict[str, Any]:
        """Its columns and its rows of cells, with the column `without` left out."""
        self._trim()
        titles = dict.fromkeys(title for row in self.rows for title in row if title != without)
        columns = [x for x in titles if any(row.get(x) not in (None, "") for row in self.rows)]
        rows = [[row.get(title) for title in columns] for row in self.rows]
        del rows[bisect(list(accumulate(map(len, map(orjson.dumps, rows)))), TABLE_BYTES) :]
        return vars(self) | {"columns": columns, "rows": rows}


def _cell(value: Any) -> Any:
    if isinstance(value, list | tuple) and not any(isinstance(x, dict | list) for x in value):
        value = ", ".join(map(str, value))
    elif isinstance(value, list | tuple | dict):
        value = orjson.dumps(value).decode()
    is_long = isinstance(value, str) and len(value) > CHARACTERS
    return f"{value[:CHARACTERS]}\u2026" if is_long else value


def flattened(fields: Mapping[str, Any], above: str = "") -> Row:
    """Fields as cells with plain titles: {"a_b": {"c": 1}} gives {"A b: c": 1}."""
    row: dict[str, Any] = {}
    for name, value in fields.items():
        title = f"{above}: {name}" if above else name.replace("_", " ").capitalize()
        row |= flattened(value, title) if isinstance(value, dict) else {title: value}
    return row


def control(title: str, description: str = "", **hints: Any) -> dict[str, Any]:
    """How the form shows an option or an input field, for `View.form`.

    The hints are `common` (not folded away), `required` and `choices` (each value's title).
    """
    return {"title": title} | ({"description": description} if description else {}) | hints


def bars(title: str, heights: Mapping[str, float], axis: str, most: float | None = None) -> Figure:
    """A bar for each name, from the top down."""
    values = list(heights.values())
    trace: dict[str, Any] = {"type": "bar", "orientation": "h", "y": list(heights), "x": values}
    trace |= {"text": [f"{x:.2f}" if most else f"{x:,}" for x in values], "textposition": "auto"}
    trace |= {"textangle": 0, "hovertemplate": "%{y}: %{x}<extra></extra>"}
    layout = {
        "height": 80 + 36 * len(heights),
        "xaxis": {"title": {"text": axis}, **({"range": [0, most]} if most else {})},
        "yaxis": {"type": "category", "autorange": "reversed", "fixedrange": True},
    }
    return Figure(title, [trace], layout)


class Histogram:
    """Counts of scores from 0 to 1, in series by name. Its scale is logarithmic, for rare ones."""

    STEPS = 20

    def __init__(self) -> None:
        self._series: dict[str, Counter[int]] = {}

    def add(self, score: float, series: str = "") -> None:
        """Count one score."""
        self._series.setdefault(series, Counter())[
            min(int(score * self.STEPS), self.STEPS - 1)
        ] += 1

    def figure(self, title: str, score: str, counted: str) -> Figure:
        """The bars, with the names of their two axes."""
        traces = [
            {"type": "bar", "name": name, "x": [(x + 0.5) / self.STEPS for x in counts]}
            | {"y": list(counts.values()), "width": 0.9 / self.STEPS, "hoverinfo": "y"}
            for name, counts in sorted(self._series.items(), key=lambda x: -x[1].total())
        ]
        top = math.log10(sum(counts.total() for counts in self._series.values())) + 0.1
        scale = {"type": "log", "dtick": 1, "range": [-0.3, top], "fixedrange": True}
        layout = {
            "height": 260,
            "barmode": "stack",
            "showlegend": any(self._series),
            "xaxis": {"title": {"text": score}, "range": [0, 1]},
            "yaxis": {"title": {"text": counted}, **scale},
        }
        return Figure(title, traces, layout)


class View:
    """Gathers what is shown of one run's results, which it is given one at a time.

    By default it shows the output's `notes`, each list of objects as a table, the other fields as
    facts, and the task's own `html`, `svg` or `png`. Override the hooks to do better.
    """

    form: ClassVar[Mapping[str, Mapping[str, Any]]] = {}  # a `control` by option or input field
    # What may be pasted, by file suffix. "" stands for the input's fields, if its example is flat.
    pastes: ClassVar[Mapping[str, str]] = {"": "One record", **TABLES}
    sorted_by: ClassVar[str] = ""  # the column whose highest rows come first
    # If the task `reads_folders`: a regular expression for the paths in one that are not sent.
    unsent: ClassVar[str] = ""

    def __init__(self, task: type[Task[Any, Any, Any]]) -> None:
        self.task, self.records, self.failed = task, 0, 0
        self.summary: dict[str, Any] = {}  # facts of the run as a whole
        self.shown: list[Figure] = []
        self.files: list[str] = []  # as the zip names them
        self._notes: dict[str, list[str]] = {}  # the first records that have each
        self._noted, self._failures = Counter[str](), list[str]()
        self._facts, self._tables = Table("Records"), dict[str, Table]()
        self._drawn = self._bytes = self._unlisted_notes = 0

    @classmethod
    def example_text(cls, task: type[Task[Any, Any, Any]]) -> str | None:
        """The example in the first of `pastes`, where its fields are not typed."""
        return None

    def notes(self, result: Scored) -> Iterable[str]:
        """What decides whether a record's result can be trusted."""
        return getattr(result.output, "notes", ())

    def facts(self, result: Scored) -> Row:
        """A record's headline values. Those of several records make a table."""
        fields = self._fields(result)
        return flattened({name: x for name, x in fields.items() if not self._is_table(name, x)})

    def tables(self, result: Scored) -> Mapping[str, Iterable[Row]]:
        """A record's rows, by their table's title."""
        fields = self._fields(result)
        names = sorted(fields, key=lambda name: name != self.task.rows)
        tables = {x: map(flattened, fields[x]) for x in names if self._is_table(x, fields[x])}
        return {name.replace("_", " ").capitalize(): rows for name, rows in tables.items()}

    def figures(self, result: Scored) -> Iterable[Figure]:
        """A record's figures. It is asked of the first records only."""
        own = (x for x in ("html", "svg", "png") if x in self.task.writers)
        if form := next(own, None):
            (writer := self.task.writers[form]).write([result], out := BytesIO())
            if form == "html":
                yield Figure(str(result.id), html=pages.body(out.getvalue().decode()))
            else:
                url = f"data:{writer.media_type};base64,{b64encode(out.getvalue()).decode()}"
                yield Figure(str(result.id), image=url)

    def finish(self) -> None:
        """After the last record: fill in `summary`, or add notes, tables or a figure to `shown`."""

    def downloads(self) -> Iterator[dict[str, Any]]:
        """Each with a `label` and a `format`, or else a `file` of the zip. One with `more` is
        folded away, and one with an `ending` is saved with that in place of its format's name."""
        written = {x: OWN_DOWNLOADS.get(x, "Results") for x in self.task.writers}
        own = self.task.downloads or written
        if self.files and "zip" not in own:
            own = {"zip": "All files", **own}
        yield from ({"label": label, "format": form} for form, label in own.items())
        for name in self.files if len(self.files) <= MOST_FILES else ():
            yield {"label": name.rpartition(".")[0].capitalize() or name, "file": name}
        yield from ({"label": y, "format": x} for x, y in DOWNLOADS.items() if x not in own)
        rest = written | MORE_DOWNLOADS
        for form in (x for x in rest if x not in own and x not in DOWNLOADS):
            yield {"label": rest[form], "format": form, "more": True}

    def table(self, title: str, caption: str = "") -> Table:
        """The table with this title, which is made if need be."""
        return self._tables.setdefault(title, Table(title, caption, self.sorted_by))

    def note(self, text: str, record: str | None = None) -> None:
        """Add a note about a record, or about the whole run."""
        if text not in self._notes and len(self._notes) >= MOST_MESSAGES:
            self._unlisted_notes += 1
            return
        records = self._notes.setdefault(text, [])
        if record is not None:
            self._noted[text] += 1
            records += [record] * (len(records) < 3)

    def add(self, result: Result[Any, Any]) -> None:
        """Take the next result, which may have failed. Nothing keeps its input."""
        self.records += 1
        if not result.output:
            self.failed += 1
            self._failures += [_cell(str(result.error))] * (self.failed <= MOST_MESSAGES)
            return
        name = str(result.id)
        for text in dict.fromkeys(self.notes(result)):
            self.note(text, name)
        if facts := self.facts(result):
            self._facts.add([{"Record": name, **facts}])
        for title, rows in self.tables(result).items():
            self.table(title).add({"Record": name, **row} for row in rows)
        folder = f"{self.records}/" * (self.records > 1)
        self.files += [folder + x for x in result.output.files if len(self.files) <= MOST_FILES]
        if len(self.shown) < MOST_FIGURES and self._bytes < FIGURE_BYTES:
            self._draw(result)

    def _draw(self, result: Scored) -> None:
        self._drawn += 1
        try:
            figures = list(self.figures(result))
            self._bytes += len(orjson.dumps(figures))
            self.shown += figures
        except Exception:  # the results matter more than their picture
            log.exception("a figure could not be drawn")
            self.note("Its figure could not be drawn; the results are whole.", str(result.id))

    def _fields(self, result: Scored) -> dict[str, Any]:
        return result.output.model_dump(exclude={"notes"}) if result.output else {}

    def _is_table(self, name: str, value: Any) -> bool:
        has_objects = isinstance(value, list) and any(isinstance(x, dict) for x in value[:1])
        return has_objects or name == self.task.rows

    def to_json(self) -> dict[str, Any]:
        """All that was gathered, as `io/static/view.js` takes it."""
        scored, is_alone = self.records - self.failed, self.records == 1
        if scored:
            self.finish()
        facts = self._facts.rows[0] if is_alone and self._facts.rows else {}
        tables = [*self._tables.values(), *[self._facts] * (not is_alone and self._facts.total > 0)]
        notes = [
            {"text": text, "records": [] if is_alone else names, "count": self._noted[text]}
            for text, names in self._notes.items()
        ]
        return {
            "records": self.records,
            "failed": self.failed,
            "failures": self._failures,
            "notes": notes,
            "unlisted_notes": self._unlisted_notes,
            "facts": [
                x
                for x in {**self.summary, **facts, "Record": None}.items()
                if x[1] not in (None, "")
            ],
            "figures": self.shown,
            "undrawn": scored - self._drawn,
            "tables": [table.to_json(without="Record" * is_alone) for table in tables],
            "downloads": list(self.downloads()) if self.records == 0 or scored else [],
        }


class ClassifierView(View):
    """For an output with a `label` and the `scores` of every label."""

    MOST_BARS, MOST_COLUMNS = 8, 5

    def __init__(self, task: type[Task[Any, Any, Any]]) -> None:
        super().__init__(task)
        self._labels = Counter[str]()

    def given(self, result: Scored) -> Row:
        """The cells by which a row's input is known, beside its id."""
        return {}

    def facts(self, result: Scored) -> Row:
        """None: `finish` tells of a lone record."""
        return {}

    def headline(self, result: Scored) -> Row:
        """A record's label and probability, with whatever else is said of it."""
        found: Any = result.output
        return {"Label": found.label, "Probability": found.scores[found.label]}

    def tables(self, result: Scored) -> Mapping[str, Iterable[Row]]:
        """A row with each label's probability, or of many labels the runner-up's."""
        found: Any = result.output
        self._labels[found.label] += 1
        self.summary = dict(headline := self.headline(result))
        others: Row = {f"P({label})": score for label, score in found.scores.items()}
        if len(others) > self.MOST_COLUMNS:
            label, score = Counter(found.scores).most_common(2)[1]
            others = {"Runner-up": label, "Its probability": score}
        return {"Results": [{**self.given(result), **headline, **others}]}

    def figures(self, result: Scored) -> Iterable[Figure]:
        """The likeliest labels."""
        found: Any = result.output
        likeliest = dict(Counter(found.scores).most_common(self.MOST_BARS))
        return [bars(str(result.id), likeliest, "probability", 1)]

    def finish(self) -> None:
        """Of several records, count the labels."""
        if self.records > 1:
            counts = dict(self._labels.most_common())
            self.summary = {"Records": self.records, "Commonest label": next(iter(counts))}
            self.shown.insert(0, bars("All records", counts, "records"))
