"""The task text-classify."""

from collections.abc import Iterator, Sequence
from math import comb

from safetensors.numpy import load

from hexad.errors import TooLarge
from hexad.files import Source
from hexad.models.store import Bundle
from hexad.records import column_records
from hexad.runtime.device import accelerated
from hexad.task import Progress, Record, Task
from hexad_text_defense.classify import certificate, voting
from hexad_text_defense.classify.config import VOTER_FILE, Method
from hexad_text_defense.classify.console import ClassifiedView
from hexad_text_defense.classify.purifier import Purifier, seeded
from hexad_text_defense.classify.schemas import Classified, Classifying
from hexad_text_defense.classify.smoothing import BagOfWords, add_up, mask_and_fill
from hexad_text_defense.rows import LONGEST, Passage
from hexad_text_defense.words import cleaned, tidy

SAMPLES = {"words": 20_000, "fills": 200}
MOST_WORK = {"words": 10**10, "fills": 2_000_000}  # words times samples, for one certificate


class TextClassify(Task[Passage, Classifying, Classified]):
    """Classify text so that typos and swapped words do not flip its label."""

    input, options, output = Passage, Classifying, Classified
    example = {"text": "A warm, funy and beautifuly acted film."}
    batch_cost, unit = 8000, "characters"
    view, example_options = ClassifiedView, {"show": True}

    @classmethod
    def read(cls, sources: Sequence[Source], options: Classifying) -> Iterator[Record]:
        """A record for each row of a table or JSON Lines; a .txt file is one record."""
        for source in sources:
            if source.suffix == "txt" and not source.starts_with(b"{"):
                with source.text() as stream:
                    yield Record(source.stem, source.name, {"text": stream.read(LONGEST + 1)})
            else:
                yield from column_records(source, Passage, {"text": [options.text_column]})

    def load(self, bundle: Bundle, device: str) -> None:
        """Open the classifier, the masked language model and the certificate's word scores."""
        self.purifier = Purifier(bundle, device)
        self.labels = self.purifier.config.labels
        self.bag_of_words = BagOfWords(self.purifier, load(bundle.read(VOTER_FILE)))
        if accelerated(device):
            self.batch_cost = 128_000

    def cost(self, item: Passage) -> float:
        """The text's characters."""
        return len(item.text)

    def predict(
        self, batch: Sequence[Passage], options: Classifying, progress: Progress
    ) -> list[Classified]:
        """Each text's label by the vote of its purified copies, and its certificate if asked."""
        method, given = options.over(self.purifier.config.method), [item.text for item in batch]
        smoothed = self._smoothed(given, method, options) if options.certify else []
        results = []
        for ballot in self.purifier.ballots([*map(cleaned, given)], method, options.seed):
            winner, scores = voting.decide(ballot.probabilities, method.vote)
            votes = voting.votes(ballot.probabilities)
            results.append(
                Classified(
                    label=self.labels[winner],
                    scores=dict(zip(self.labels, scores.round(6).tolist(), strict=True)),
                    votes=dict(zip(self.labels, votes.tolist(), strict=True)),
                    purified=ballot.copies if options.show else None,
                )
            )
        for result, (label, radius, sampled) in zip(results, smoothed, strict=False):
            if radius is None:
                result.reason = f"the smoothed classifier, {sampled}, has no clear winner"
            elif label != result.label:
                result.reason = f"the smoothed classifier, {sampled}, disagrees: it says {label}"
            else:
                result.certified_radius = radius
        return results

    def _smoothed(
        self, texts: list[str], method: Method, options: Classifying
    ) -> list[tuple[str, int | None, str]]:
        """The smoothed classifier's label for each text, its radius, and how it sampled."""
        samples, results = options.samples or SAMPLES[method.certify_by], []
        # Each word is folded alone, so that no replacement changes another word or their number.
        split = [[self.purifier.folded(tidy(x), method) for x in text.split()] for text in texts]
        if (most := MOST_WORK[method.certify_by] // samples) < max(map(len, split)):
            raise TooLarge(f"{samples:,} samples can certify {most:,} words; lower `samples`")
        if by_words := method.certify_by == "words":
            evidence = self.bag_of_words.prepare([word for words in split for word in words])
        for words in split:
            random = seeded(options.seed, " ".join(words))
            base = (
                add_up(evidence, words)
                if by_words
                else mask_and_fill(self.purifier, words, method, random.spawn(1)[0])
            )
            kept = certificate.kept_count(len(words), method.certify_rate)
            shape = len(words), kept, len(self.labels)
            label, _, radius = (
                certificate.certify_exactly(base, *shape)
                if by_words and comb(len(words), kept) <= samples
                else certificate.certify(base, *shape, samples, options.confidence, random)
            )
            sampled = f"which reads {kept} of the {len(words):,} words at a time"
            results.append((self.labels[label], radius, sampled))
        return results
