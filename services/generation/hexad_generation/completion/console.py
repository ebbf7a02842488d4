"""How `rst-complete` appears in the console."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hexad.pages import tag
from hexad.view import TABLES, Figure, Row, Scored, View, control
from hexad_generation.completion.schemas import GeneratedUnit
from hexad_generation.parsing.labels import in_words

RELATIONS = {
    "none": "Any: do not steer",
    "Cause_NS": "A cause: \u201cbecause \u2026\u201d",
    "result": "A result: \u201cso \u2026\u201d",
    "Condition_NS": "A condition: \u201cif \u2026\u201d",
    "Contrast_NN": "A contrast: \u201cbut \u2026\u201d",
    "concession": "A concession: \u201calthough \u2026\u201d",
    "Elaboration_NS": "More detail: \u201cwhich \u2026\u201d",
    "Evaluation_NS": "A judgement: \u201cwhich is great\u201d",
    "Joint_NN": "An addition: \u201cand \u2026\u201d",
    "Manner-Means_NS": "A means: \u201cby \u2026\u201d",
    "purpose": "A purpose: \u201cin order to \u2026\u201d",
    "sequence": "What came next: \u201cthen \u2026\u201d",
}


def _alternatives(result: Scored) -> list[tuple[int | None, Any]]:
    """Each completion with its number, which a lone one lacks."""
    assert result.output
    return [*enumerate(result.output.alternatives, 1)] or [(None, result.output)]


def _cells(unit: GeneratedUnit) -> Row:
    return {
        "Text": unit.text,
        "Asked for": unit.asked and in_words(unit.asked),
        "Parsed as": unit.relation and in_words(unit.relation),
        "Probability": unit.score,
    }


class CompletionView(View):
    """Each prompt with its completions marked, and whether they have the relation asked for."""

    pastes = {"": "One prompt", "txt": "Prompts, one a line", **TABLES}
    form = {
        "relation": control(
            "Continue with",
            "How the new text relates to the prompt. A table's own relation column comes first.",
            common=True,
            choices=RELATIONS,
        ),
        "max_tokens": control("Most tokens", common=True),
    }

    def notes(self, result: Scored) -> Iterator[str]:
        for number, one in _alternatives(result):
            yield from (f"Alternative {number}: {x}" if number else x for x in one.notes)

    def facts(self, result: Scored) -> Row:
        assert result.output
        return {} if result.output.seed is None else {"Seed": str(result.output.seed)}

    def tables(self, result: Scored) -> Mapping[str, Iterable[Row]]:
        assert result.input
        rows = [
            {"Prompt": result.input.prompt, "Alternative": number, **row}
            | {"Cut off": one.finish_reason == "length" or None}
            for number, one in _alternatives(result)
            for row in list(map(_cells, one.units)) or [{}]
        ]
        return {"Units": rows}

    def figures(self, result: Scored) -> Iterable[Figure]:
        assert result.input
        prompt = tag("span", result.input.prompt)
        texts = [
            prompt + " " * one.completion[:1].isspace() + tag("mark", one.completion.lstrip())
            for _, one in _alternatives(result)
        ]
        if len(texts) == 1:
            return [Figure(str(result.id), html=f'<p class="lead">{texts[0]}</p>')]
        items = "".join(f"<li>{text}</li>" for text in texts)
        return [Figure(str(result.id), html=f'<ol class="lead">{items}</ol>')]
