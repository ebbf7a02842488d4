"""What the tasks' own views hold, without a browser."""

import json
from io import BytesIO

from hexad.io.views import write_json
from hexad.models import registry
from hexad.task import Result
from hexad_eeg.motor.schemas import Trial, Trials
from support import EXAMPLES


def viewed(task, results):
    write_json(registry.load_task(task), task, "1", results, out := BytesIO())
    view = json.loads(out.getvalue())
    tables = {x["title"]: x for x in view["tables"]}
    assert not any("could not be drawn" in note["text"] for note in view["notes"])
    return view, {
        title: [dict(zip(x["columns"], row, strict=True)) for row in x["rows"]]
        for title, x in tables.items()
    }


def test_changed_boundaries_come_before_those_that_were_only_tested(score):
    maps = sorted((EXAMPLES / "hic-changes").glob("*.cool"))
    view, tables = viewed("hic-changes", score("hic-changes", *maps))
    changes = sorted(row["Change"] for row in next(iter(tables.values())))
    assert changes == ["appears", "strengthens", "vanishes", "weakens"]
    assert len(tables["Every boundary tested"]) > 4
    assert [x["title"] for x in view["figures"]] == ["control \u2192 treated", "control", "treated"]


def test_a_map_has_its_boundaries_on_its_insulation_track(score):
    view, tables = viewed("hic-tads", score("hic-tads", EXAMPLES / "hic" / "day3.cool"))
    _, marks = view["figures"][1]["traces"]
    assert marks["x"] == [row["Position"] / 1e6 for row in tables["Boundaries"]] != []


def test_a_forecast_with_no_backtest_says_so_once(score):
    maps = [EXAMPLES / "hic" / f"day{n}.cool" for n in (1, 2)]
    view, tables = viewed("hic-forecast", score("hic-forecast", *maps))
    assert ["untested" in note["text"] for note in view["notes"]] == [True]
    assert [row["Kind"] for row in tables["Maps"]] == ["given", "given", "forecast"]


def test_trials_are_counted_by_run_and_one_with_no_label_says_why():
    scores = {"left": 0.9, "right": 0.1}
    trials = [
        Trial(onset=1, label="left", scores=scores, event="left", person="a", run="1"),
        Trial(onset=1, label=None, scores=None, event="left", problem="flat", person="b", run="1"),
    ]
    view, tables = viewed("eeg-motor", [Result("x", "x", output=Trials(trials=trials, notes=[]))])
    runs = [(x["Person"], x["Decoded as marked"], x["Not scored"]) for x in tables["Runs"]]
    assert runs == [("a", "1 of 1", None), ("b", None, 1)]
    assert [x["Why not scored"] for x in tables["Trials"]] == [None, "flat"]
    assert {x["name"]: x["x"] for x in view["figures"][0]["traces"]}["not scored"] == [2]
