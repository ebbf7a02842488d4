"""How the tasks appear in the console: decisions and risks over time."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hexad.view import BLUE, GREY, ORANGE, Figure, Row, Scored, View, control
from hexad_eeg.formats.devices import COMPANIONS
from hexad_eeg.formats.files import BIDS_TABLES, NOT_RAW, SUFFIXES
from hexad_eeg.signal.channels import name_list

MOST_POINTS, MOST_WARNINGS = 5000, 500
SYMBOLS = ("circle", "square", "triangle-up", "diamond", "triangle-down")
READING = {
    "sfreq": control("Sampling rate"),
    "unit": control("Unit of the samples"),
    "exclude": control("Channels to leave out", common=True),
    "rename": control("Rename channels"),
    "marker": control("Where the markers are"),
}
# What `expand_folders` leaves out by name alone.
UNSENT = (
    rf"/({'|'.join(NOT_RAW)})/|/{BIDS_TABLES.pattern}\.tsv(\.gz)?$"
    rf"|^(?!.*\.({'|'.join([*SUFFIXES, *COMPANIONS, 'seizures'])})(\.gz)?$)"
)


def _axes(time: str, value: str) -> dict[str, Any]:
    return {
        "showlegend": True,
        "xaxis": {"title": {"text": time}, "rangemode": "tozero", "zeroline": False},
        "yaxis": {"title": {"text": value}, "range": [0, 1.08], "fixedrange": True},
    }


def _marked(trials: Iterable[Any]) -> list[Any]:
    """Those that were scored, and that the recording marks with one of the model's labels."""
    return [x for x in trials if x.scores and x.event in x.scores]


def _counts(trials: Sequence[Any]) -> Row:
    right = [x.label == x.event for x in _marked(trials)]
    return {
        "Trials": len(trials),
        "Not scored": sum(not x.scores for x in trials) or None,
        "Decoded as marked": f"{sum(right):,} of {len(right):,}" if right else None,
    }


def _by_run(trials: Iterable[Any]) -> dict[tuple[str, str, str], list[Any]]:
    runs: dict[tuple[str, str, str], list[Any]] = {}
    for x in trials:
        runs.setdefault((x.person, x.session, x.run), []).append(x)
    return runs


def _whose(run: tuple[str, str, str]) -> Row:
    return dict(zip(("Person", "Session", "Run"), run, strict=True))


class TrialsView(View):
    """Each trial's label and probability, against what the recording marks."""

    pastes, unsent = {}, UNSENT
    form = {
        **READING,
        "labels": control("Events that are trials", "Such as T1:left,T2:right.", common=True),
    }

    def notes(self, result: Scored) -> Iterable[str]:
        assert result.output
        notes, trials = list(super().notes(result)), result.output.trials
        marks = sorted({x.event for x in trials if x.scores and x.event})
        if marks and not _marked(trials) and not any(marks[0] in note for note in notes):
            labels = next(x.scores for x in trials if x.scores)
            knows = f"this model can answer only {' or '.join(labels)}"
            notes.append(f"its trials are marked {name_list(marks)}, and {knows}")
        return notes

    def facts(self, result: Scored) -> Row:
        assert result.output
        runs = _by_run(result.output.trials)
        whose = _whose(next(iter(runs))) if len(runs) == 1 else {"Runs": len(runs)}
        return {**whose, **_counts(result.output.trials), **super().facts(result)}

    def tables(self, result: Scored) -> Mapping[str, Iterable[Row]]:
        assert result.output
        runs = _by_run(result.output.trials)
        rows = (
            {
                **(_whose((x.person, x.session, x.run)) if len(runs) > 1 else {}),
                "Onset (s)": x.onset,
                "Decoded": x.label,
                "Marked as": x.event,
                **{f"P({label})": score for label, score in (x.scores or {}).items()},
                "Why not scored": x.problem,
            }
            for x in result.output.trials
        )
        if len(runs) < 2:
            return {"Trials": rows}
        return {"Runs": [{**_whose(run), **_counts(x)} for run, x in runs.items()], "Trials": rows}

    def figures(self, result: Scored) -> Iterable[Figure]:
        assert result.output
        trials = result.output.trials[:MOST_POINTS]
        is_one_run = len(_by_run(trials)) < 2  # the clocks of several may overlap
        places = {id(x): x.onset if is_one_run else n for n, x in enumerate(trials, 1)}

        def points(name: str, some: list[Any], **marker: Any) -> dict[str, Any]:
            return {
                "name": name,
                "x": [places[id(x)] for x in some],
                "y": [max(x.scores.values()) if x.scores else 0.04 for x in some],
                "mode": "markers",
                "marker": {"size": 9} | marker,
                "hovertext": [x.problem or f"{x.label}, {x.scores[x.label]:.2f}" for x in some],
                "hoverinfo": "x+text",
            }

        labels = next((list(x.scores) for x in trials if x.scores), [])
        traces = [
            points(label, [x for x in trials if x.label == label], symbol=SYMBOLS[n % len(SYMBOLS)])
            for n, label in enumerate(labels)
        ]
        wrong = [x for x in _marked(trials) if x.label != x.event]
        traces += [
            points("not as marked", wrong, symbol="circle-open", size=18, color=GREY),
            points("not scored", [x for x in trials if not x.scores], symbol="x", color=GREY),
        ]
        caption = "The decoded label of each trial, at its probability."
        if len(trials) < len(result.output.trials):
            caption += f" The first {MOST_POINTS:,} are drawn."
        layout = _axes("seconds" if is_one_run else "trial", "probability")
        return [Figure(str(result.id), traces, layout, caption)]


class RisksView(View):
    """The risk over a recording, with its warning periods."""

    pastes, unsent = {}, UNSENT
    form = {
        "threshold": control("Alarm threshold", common=True),
        "refractory": control("Minutes between alarms", common=True),
        "labels": control("Annotations that are seizures"),
        **READING,
    }

    def facts(self, result: Scored) -> Row:
        assert result.output
        risks = [x.risk for x in result.output.windows if x.risk is not None]
        return {
            "Alarms": len(result.output.alarms),
            "Highest risk": max(risks, default=None),
            "Windows": len(result.output.windows),
            "Not scored": len(result.output.windows) - len(risks) or None,
            **super().facts(result),
        }

    def tables(self, result: Scored) -> Mapping[str, Iterable[Row]]:
        self.table("Alarms", "Times are in seconds.")
        self.table("Windows", "Times are in seconds.")
        return super().tables(result)

    def figures(self, result: Scored) -> Iterable[Figure]:
        assert result.output
        minutes, risks = list[float](), list[float | None]()
        for window in result.output.windows:
            is_gap = bool(minutes) and window.end / 60 - minutes[-1] > 1  # no line across one
            minutes += [round(window.end / 60, 3)] * (1 + is_gap)
            risks += [None] * is_gap + [window.risk]
        line = {"x": minutes, "y": risks, "mode": "lines", "line": {"color": BLUE, "width": 1.5}}
        shade = {"type": "rect", "y0": 0, "y1": 1.08, "fillcolor": ORANGE, "opacity": 0.25}
        warnings = [
            shade | {"x0": x.time / 60, "x1": x.until / 60, "line": {"width": 0}}
            for x in result.output.alarms[:MOST_WARNINGS]
        ]
        layout = _axes("minutes", "risk") | {"shapes": warnings, "showlegend": False}
        caption = "Orange marks the warning that follows an alarm. A gap was not scored."
        return [Figure(str(result.id), [line | {"name": "risk"}], layout, caption)]
