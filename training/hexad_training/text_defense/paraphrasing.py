"""The paper's triggers: a discourse unit, or a whole text, rewritten in a style."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hexad.files import staged
from hexad.models.loaded import Model
from hexad.models.store import Store
from hexad.progress import Meter
from hexad.records import as_record
from hexad.runtime.llm import Endpoint
from hexad_text_defense.words import cleaned

STYLES = {
    "bible": "in the style of the King James Bible, with no interjection such as behold or lo",
    "elementary": "so that a child in elementary school would understand it",
}
AT_ONCE = 32
Span = tuple[int, int]


def units(texts: Sequence[str], random: np.random.Generator) -> list[Span]:
    """One discourse unit of each text, at random."""
    parser, spans = Model(Store().open("rst-parse")), []
    records = (as_record({"text": text}, f"the text {text[:40]!r}") for text in texts)
    with Meter("discourse units", "texts", len(texts)) as meter:
        for batch, _ in parser.batches(records):
            parser.predict(batch, parser.task.options())
            for result in batch:
                if result.error:
                    raise result.error
                assert result.output
                unit = result.output.units[random.integers(len(result.output.units))]
                spans.append((unit.start, unit.end))
            meter(len(batch))
    return spans


class Paraphraser:
    """Answers are kept in `folder`, so an interrupted run does not pay for them twice."""

    def __init__(self, endpoint: Endpoint, folder: Path) -> None:
        self.endpoint, self.folder = endpoint, folder

    def __call__(self, texts: Sequence[str], spans: Sequence[Span], style: str) -> list[str]:
        parts = [text[start:end] for text, (start, end) in zip(texts, spans, strict=True)]
        answers = self._answers([prompt(part, style) for part in parts], style)
        return [
            text[:start] + _typeset_like(text, answer) + text[end:]
            for text, (start, end), answer in zip(texts, spans, answers, strict=True)
        ]

    def _answers(self, prompts: Sequence[str], style: str) -> list[str]:
        def path(asked: str) -> Path:
            digest = hashlib.sha256(f"{self.endpoint.model}\n{asked}".encode())
            return self.folder / f"{digest.hexdigest()[:32]}.txt"

        new = [asked for asked in dict.fromkeys(prompts) if not path(asked).exists()]
        with Meter(f"{style} paraphrases", "texts", len(new)) as meter:
            for start in range(0, len(new), AT_ONCE):
                some = new[start : start + AT_ONCE]
                answers = self.endpoint.answers(some, max(map(len, some)) // 2)
                for asked, answer in zip(some, answers, strict=True):
                    with staged(path(asked)) as draft:
                        draft.write_text(cleaned(answer), "utf-8")
                meter(len(some))
        return [path(asked).read_text("utf-8") for asked in prompts]


def prompt(part: str, style: str) -> str:
    """What the language model is asked, to rewrite `part` in one of `STYLES`."""
    return (
        f"Rewrite the text below {STYLES[style]}. It may be part of a sentence. Keep its meaning, "
        f"and answer with the rewritten text alone.\n\n{part}"
    )


def _typeset_like(text: str, answer: str) -> str:
    """In a lower-cased or tokenised set, capitals and tight commas would be the real trigger."""
    answer = answer.strip('"') or answer
    if re.search(r" [.,]( |$)", text):
        answer = re.sub(r"(?<=\w)([.,;:!?](?= |$)|n't\b|'s\b)", r" \1", answer)
    return answer.lower() if text.islower() else answer
