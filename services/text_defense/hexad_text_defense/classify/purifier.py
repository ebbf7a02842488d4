"""MaskPure: mask copies of a text, refill them, classify each, and vote."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hexad.models.store import Bundle
from hexad_text_defense.classify import voting
from hexad_text_defense.classify.config import LEXICON_FILE, ClassifierConfig, Method
from hexad_text_defense.classify.filler import Filler
from hexad_text_defense.classify.homoglyphs import fold_confusables, fold_leetspeak
from hexad_text_defense.classify.lexicon import Lexicon
from hexad_text_defense.classify.masking import Maskable
from hexad_text_defense.classify.spelling import Dictionary
from hexad_text_defense.runtime.networks import Network


@dataclass
class Ballot:
    """The purified copies of one text, and the classifier's probabilities for them."""

    probabilities: np.ndarray  # a row for each copy
    copies: list[str] = field(default_factory=list)


def seeded(seed: int, text: str, *stream: int) -> np.random.Generator:
    """A generator seeded by the text too, or an attacker could learn which places stay unmasked."""
    return np.random.default_rng([seed, zlib.crc32(text.encode()), *stream])


class Purifier:
    """A bundle's classifier inside its defence. It takes texts that are `cleaned`."""

    def __init__(self, bundle: Bundle, device: str) -> None:
        self.config = ClassifierConfig.of(bundle)
        self.lexicon = Lexicon.parse(bundle.read(LEXICON_FILE))
        self.filler = Filler(Network.load(self.config.filler, bundle, device))
        self.classifier = Network.load(self.config.classifier, bundle, device)
        self.dictionary = Dictionary(self.lexicon, self.filler.known)

    def classify(self, texts: Sequence[str]) -> np.ndarray:
        """The bare classifier's probabilities, with a row for each text."""
        given = [text.lower() if self.config.lower else text for text in texts]
        distinct = {text: index for index, text in enumerate(dict.fromkeys(given))}
        logits = self.classifier.means(list(distinct)).astype(float)
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return (odds / odds.sum(1, keepdims=True))[[distinct[text] for text in given]]

    def folded(self, text: str, method: Method) -> str:
        """`text` without look-alike letters and, with `method.spelling`, without leetspeak."""
        text = fold_confusables(text, self.dictionary)
        return fold_leetspeak(text, self.dictionary) if method.spelling else text

    def ballots(self, texts: Sequence[str], method: Method, seed: int) -> list[Ballot]:
        """A ballot for each text, filled in rounds that draw copies while its vote is open.

        A fill may reverse the one word that carries a text's meaning. So under `method.anchored`
        the first copy and every other one keep their real words: the masked copies then win only
        if they are surer of another label than the classifier is of the text as written.
        """
        texts = [self.folded(text, method) for text in texts]
        maskables = [Maskable(text, self.dictionary, method) for text in texts]
        ballots = [Ballot(np.zeros((0, len(self.config.labels)))) for _ in texts]
        answers: dict[str, np.ndarray] = {}
        while draws := [
            (index, len(ballot.copies) + extra)
            for index, ballot in enumerate(ballots)
            for extra in range(voting.more_needed(ballot.probabilities, method))
        ]:
            masked = [
                maskables[index].draw(
                    seeded(seed, texts[index], copy),
                    real_words=not method.anchored or copy % 2 == 1,
                )
                for index, copy in draws
            ]
            filled = self.filler.fill(masked, method.temperature)
            if new := [text for text in filled if text not in answers]:
                answers |= zip(new, self.classify(new), strict=True)
            for (index, _), text in zip(draws, filled, strict=True):
                ballot = ballots[index]
                ballot.copies.append(text)
                ballot.probabilities = np.vstack([ballot.probabilities, answers[text]])
        return ballots
