"""What the summariser is shown, in training and in use alike."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from hexad_summarize.text.sentences import Sentence

SECTION_TOKENS = 300
ITEM_TOKENS = 190
LEAD_IN = 10  # sentences before an item, where "it" and "that" are explained


class Passages:
    """Cuts a meeting's sentences into passages that fit the summariser."""

    def __init__(self, sentences: Sequence[Sentence], sizes: Sequence[int]) -> None:
        """`sizes` are the tokens of `labelled` sentences, so a passage is never longer."""
        self.sentences, self.sizes = sentences, [size + 2 for size in sizes]

    def text(self, lines: Iterable[int], marked: Collection[int] = ()) -> str:
        """The sentences at `lines` under their speakers' names, with the `marked` ones set off."""
        parts, speaker = [], None
        for line in sorted(lines):
            sentence = self.sentences[line]
            if sentence.speaker and sentence.speaker != speaker:
                parts.append(f"\n{sentence.speaker}:")
            parts.append(f"* {sentence.text} *" if line in marked else sentence.text)
            speaker = sentence.speaker
        return " ".join(parts).replace(" \n", "\n").strip()

    def fitting(self, ranked: Iterable[int], most: int) -> list[int]:
        """The lines that fit, taken in the order given. There is always one."""
        kept: list[int] = []
        for line in ranked:
            if self.sizes[line] <= most or not kept:
                kept.append(line)
                most -= self.sizes[line]
        return kept

    def section(self, lines: range, salience: np.ndarray, most: int) -> list[int]:
        """All of it if it fits, or else the sentences that matter most."""
        ranked = lines.start + np.argsort(-salience[lines.start : lines.stop], kind="stable")
        return self.fitting(ranked.tolist(), most)

    def item(
        self, lines: Sequence[int], about: Sequence[int] = (), hidden: Collection[int] = ()
    ) -> str:
        """An item's lines between asterisks, with those `about` it or near it but not `hidden`."""
        first = min(lines)
        around = range(max(first - LEAD_IN, 0), min(max(lines) + 2, len(self.sentences)))
        lead_in = (n for n in around if n < lines[0] + LEAD_IN or n > max(lines))
        others = [
            n
            for n in lead_in
            if n not in lines and n not in hidden and self.sentences[n].length > 2
        ]
        nearest = sorted(others, key=lambda line: abs(line - first + 1))
        return self.text(
            self.fitting(dict.fromkeys([*lines, *about, *nearest]), ITEM_TOKENS), lines
        )

    def neighbourhood(self, line: int, most: int) -> str:
        """The paper's: three sentences before and two after."""
        around = range(max(line - 3, 0), min(line + 3, len(self.sentences)))
        return self.text(self.fitting(sorted(around, key=lambda n: abs(n - line)), most))


def labelled(sentences: Sequence[Sentence]) -> list[str]:
    return [f"{each.speaker}: {each.text}" if each.speaker else each.text for each in sentences]
