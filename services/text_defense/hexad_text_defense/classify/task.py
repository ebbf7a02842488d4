"""The task text-classify."""

from collections.abc import Iterator, Sequence
from math import comb

import numpy as np
from safetensors.numpy import load

from hexad.errors import BadInput, TooLarge
from hexad.files import Source
from hexad.io import media_types
from hexad.models.store import Bundle
from hexad.records import column_records
from hexad.runtime.device import accelerated
from hexad.task import Progress, Record, Task, Writer
from hexad_text_defense.classify import certificate, voting
from hexad_text_defense.classify.config import VOTER_FILE, Method
from hexad_text_defense.classify.judges import WordJudge, fill_judge
from hexad_text_defense.classify.pages import write_html
from hexad_text_defense.classify.purifier import Purifier, seeded
from hexad_text_defense.classify.schemas import Classified, Classifying
from hexad_text_defense.rows import LONGEST, Passage
from hexad_text_defense.words import cleaned, tidy

SAMPLES = {"words": 20_000, "fills": 200}
MOST_WORK = {"words": 10**10, "fills": 2_000_000}  # words times samples, for one certificate


class TextClassify(Task[Passage, Classifying, Classified]):
    """Classify text so that typos and swapped words do not flip its label."""

    input, options, output = Passage, Classifying, Classified
    example = {"text": "A warm, funy and beautifuly acted film."}
    batch_cost, unit = 8000, "characters"
    writers = {"html": Writer(media_types.HTML, write_html)}
    view_options = {"show": True}

    @classmethod
    def read(cls, sources: Sequence[Source], options: Classifying) -> Iterator[Record]:
        for source in sources:
            if source.suffix == "txt" and not source.starts_with(b"{"):
                with source.text() as stream:
                    yield Record(source.stem, source.name, {"text": stream.read(LONGEST + 1)})
            else:
                yield from column_records(source, Passage, {"text": [options.text_column]})

    def load(self, bundle: Bundle, device: str) -> None:
        self.purifier = Purifier(bundle, device)
        self.labels = self.purifier.design.labels
        self.word_judge = WordJudge(self.purifier, load(bundle.read(VOTER_FILE)))
        if accelerated(device):
            self.batch_cost = 128_000

    def cost(self, item: Passage) -> float:
        return len(item.text)

    def predict(
        self, batch: Sequence[Passage], options: Classifying, progress: Progress
    ) -> list[Classified]:
        method = options.over(self.purifier.design.method)
        if options.certify:
            return self._certify([item.text for item in batch], method, options)
        results = []
        texts = [cleaned(item.text) for item in batch]
        for ballot in self.purifier.ballots(texts, method, options.seed):
            copies = ballot.probabilities
            results.append(self._result(*voting.decide(copies, method.vote), voting.votes(copies)))
            results[-1].purified = ballot.copies if options.show else None
        return results

    def _certify(self, texts: list[str], method: Method, options: Classifying) -> list[Classified]:
        if options.show:
            raise BadInput("a certificate has thousands of samples; leave out `show` or `certify`")
        samples, results = options.samples or SAMPLES[method.certify_by], []
        # Split before it is tidied, so that no replacement can change the number of words.
        split = [[tidy(word) for word in text.split()] for text in texts]
        if (most := MOST_WORK[method.certify_by] // samples) < max(map(len, split)):
            raise TooLarge(f"{samples:,} samples can certify {most:,} words; lower `samples`")
        if by_words := method.certify_by == "words":
            self.word_judge.learn([word for words in split for word in words])
        for words in split:
            random = seeded(options.seed, " ".join(words))
            judge = (
                self.word_judge.of(words)
                if by_words
                else fill_judge(self.purifier, words, method, random.spawn(1)[0])
            )
            kept = certificate.kept_count(len(words), method.certify_rate)
            shape = len(words), kept, len(self.labels)
            label, counts, radius = (
                certificate.certify_exactly(judge, *shape)
                if by_words and comb(len(words), kept) <= samples
                else certificate.certify(judge, *shape, samples, options.confidence, random)
            )
            results.append(self._result(label, counts / counts.sum(), counts))
            results[-1].certified_radius = radius
        return results

    def _result(self, winner: int, scores: np.ndarray, votes: np.ndarray) -> Classified:
        return Classified(
            label=self.labels[winner],
            scores=dict(zip(self.labels, scores.round(6).tolist(), strict=True)),
            votes=dict(zip(self.labels, votes.tolist(), strict=True)),
        )
