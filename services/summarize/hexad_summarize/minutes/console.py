"""How `meeting-minutes` appears in the console: a timeline, the minutes, and their items."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from io import BytesIO
from textwrap import fill, shorten
from typing import Any

from hexad import pages
from hexad.view import GREEN, ORANGE, Figure, Row, Scored, View, control
from hexad_summarize.minutes.pages import WRITERS
from hexad_summarize.minutes.schemas import Minutes
from hexad_summarize.text.transcript import clock

EVIDENCE = "<h2>Evidence</h2>"
SHADES = ("#0b63a8", "#a9cfee")  # of topics, in turn


def _hover(text: str) -> str:
    return fill(shorten(text, 200), 40)


def _timeline(minutes: Minutes) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Topics as bars, over minutes or else over utterances, with each item where it was said."""
    starts = {line.index: line.start for line in minutes.lines}
    times = [*starts.values(), *(t for x in minutes.topics for t in (x.start, x.end))]
    is_timed = None not in times

    def at(seconds: float | None, utterance: int) -> float:
        return (seconds or 0) / 60 if is_timed else utterance

    spans = [(at(x.start, x.first), at(x.end, x.last + 1)) for x in minutes.topics]
    topics = {
        "type": "bar",
        "orientation": "h",
        "y": ["Topics"] * len(spans),
        "hoverinfo": "text",
        "base": [start for start, _ in spans],
        "x": [end - start for start, end in spans],
        "hovertext": [_hover(x.title) for x in minutes.topics],
        "text": [shorten(x.title, 36) for x in minutes.topics],
        "textposition": "inside",
        "insidetextanchor": "middle",
        "marker": {"color": [SHADES[n % 2] for n in range(len(spans))]},
    }
    traces: list[dict[str, Any]] = [topics]
    for name, items, colour in (
        ("Actions", minutes.action_items, ORANGE),
        ("Decisions", minutes.decisions, GREEN),
    ):
        cited = [x for x in items if x.evidence]
        traces.append(
            {
                "x": [at(starts[x.evidence[0]], x.evidence[0]) for x in cited],
                "y": [name] * len(cited),
                "hovertext": [_hover(x.text) for x in cited],
                "mode": "markers",
                "marker": {"color": colour, "size": 12},
                "hoverinfo": "text",
            }
        )
    return traces, {
        "height": 190,
        "uniformtext": {"mode": "hide", "minsize": 12},  # a title that does not fit its bar
        "showlegend": False,
        "xaxis": {"title": {"text": "minutes" if is_timed else "utterance"}, "zeroline": False},
        "yaxis": {"type": "category", "autorange": "reversed", "fixedrange": True},
    }


class MinutesView(View):
    """The page of `pages`, under a timeline."""

    pastes = {"txt": "A transcript, or captions", "csv": "A table with a header row"}
    form = {
        "date": control(
            "Date of the meeting", "Such as 2024-02-01; it dates each action.", common=True
        ),
        "speakers": control("Speakers' names", common=True),
        "instructions": control("Instructions", "For a large model, if this server has one."),
        "context_tokens": control("Context of the large model", "In tokens."),
    }

    def facts(self, result: Scored) -> Row:
        assert result.output
        minutes = result.output
        return {
            "Action items": len(minutes.action_items),
            "Decisions": len(minutes.decisions),
            "Topics": len(minutes.topics),
        }

    def tables(self, result: Scored) -> Mapping[str, Iterable[Row]]:
        assert result.output
        minutes = result.output
        starts = {line.index: line.start for line in minutes.lines}

        def row(kind: str, item: Any) -> Row:
            start = starts[item.evidence[0]] if item.evidence else None
            fields = item.model_dump()
            return {
                "Kind": kind,
                "Item": item.text,
                "Owner": fields.get("owner"),
                "Due": fields.get("due_date") or fields.get("due"),
                "Outcome": fields.get("outcome"),
                "Said at": None if start is None else clock(start),
                "Score": item.score,
            }

        kinds = {
            "action": minutes.action_items,
            "possible action": minutes.possible_items,
            "decision": minutes.decisions,
        }
        return {"Items": [row(kind, item) for kind, items in kinds.items() for item in items]}

    def figures(self, result: Scored) -> Iterable[Figure]:
        assert result.output
        without_notes = replace(result, output=result.output.model_copy(update={"notes": []}))
        WRITERS["html"].write([without_notes], page := BytesIO())
        html, found, evidence = pages.body(page.getvalue().decode()).partition(EVIDENCE)
        if found:
            html += (
                f"<details><summary>What was said around each item</summary>{evidence}</details>"
            )
        caption = f"The minutes were written by {result.output.written_by}."
        return [Figure(str(result.id), *_timeline(result.output), caption, html)]
