"""MaskPure: mask copies of a text, refill them, classify each, and vote."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hexad.models.store import Bundle
from hexad_text_defense.classify import voting
from hexad_text_defense.classify.config import LEXICON_FILE, ClassifierConfig, Method
from hexad_text_defense.classify.filler import Filler
from hexad_text_defense.classify.lexicon import Lexicon
from hexad_text_defense.classify.masking import Maskable
from hexad_text_defense.runtime.networks import Network


@dataclass
class Ballot:
    probabilities: np.ndarray  # a row for each copy
    copies: list[str] = field(default_factory=list)


def seeded(seed: int, text: str, *stream: int) -> np.random.Generator:
    """By the text too, or an attacker could learn which places are never masked."""
    return np.random.default_rng([seed, zlib.crc32(text.encode()), *stream])


class Purifier:
    """It takes texts that are `cleaned`."""

    def __init__(self, bundle: Bundle, device: str) -> None:
        self.design = ClassifierConfig.of(bundle)
        self.lexicon = Lexicon.parse(bundle.read(LEXICON_FILE))
        self.filler = Filler(Network.load(self.design.filler, bundle, device))
        self.classifier = Network.load(self.design.classifier, bundle, device)

    def classify(self, texts: Sequence[str]) -> np.ndarray:
        """The bare classifier's probabilities."""
        given = [text.lower() if self.design.lower else text for text in texts]
        distinct = {text: index for index, text in enumerate(dict.fromkeys(given))}
        logits = self.classifier.means(list(distinct)).astype(float)
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return (odds / odds.sum(1, keepdims=True))[[distinct[text] for text in given]]

    def ballots(self, texts: Sequence[str], method: Method, seed: int) -> list[Ballot]:
        """In rounds, each of which draws copies of the texts whose vote is still open."""
        rates = method.rate, method.rare_rate
        maskables = [Maskable(text, self.lexicon, self.filler.known, *rates) for text in texts]
        ballots = [Ballot(np.zeros((0, len(self.design.labels)))) for _ in texts]
        while draws := [
            (index, len(ballot.copies) + extra)
            for index, ballot in enumerate(ballots)
            for extra in range(voting.more_needed(ballot.probabilities, method))
        ]:
            masked = [maskables[i].draw(seeded(seed, texts[i], copy)) for i, copy in draws]
            filled = self.filler.fill(masked, method.temperature, method.spelling)
            for (index, _), text, row in zip(draws, filled, self.classify(filled), strict=True):
                ballot = ballots[index]
                ballot.copies.append(text)
                ballot.probabilities = np.vstack([ballot.probabilities, row])
        return ballots
