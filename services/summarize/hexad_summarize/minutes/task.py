"""The `meeting-minutes` task."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import orjson
from pydantic import Field, InstanceOf, model_validator
from pydantic.json_schema import SkipJsonSchema
from safetensors.numpy import load
from tokenizers import Tokenizer

from hexad.errors import BadInput, needs
from hexad.files import Source
from hexad.models.pretrained import Pretrained
from hexad.models.store import Bundle, Store
from hexad.runtime.device import accelerated
from hexad.runtime.llm import Endpoint
from hexad.schema import Schema
from hexad.task import Progress, Task
from hexad_summarize import formats, networks
from hexad_summarize.config import MinutesConfig
from hexad_summarize.detection.cues import CUES_FILE
from hexad_summarize.detection.detector import Detector, Encode, Framer
from hexad_summarize.detection.lexicon import LEXICON_FILE, Lexicon
from hexad_summarize.detection.scoring import Scorer
from hexad_summarize.llm import pipeline as llm
from hexad_summarize.minutes.console import MinutesView
from hexad_summarize.minutes.pages import WRITERS
from hexad_summarize.minutes.pipeline import Models, write_minutes
from hexad_summarize.minutes.schemas import Minutes, MinutesOptions
from hexad_summarize.text.dates import due_date
from hexad_summarize.text.speaker_names import renamed
from hexad_summarize.text.terms import COMMON_FILE
from hexad_summarize.text.transcript import MOST_CHARACTERS, MOST_UTTERANCES, Utterance
from hexad_summarize.writing.backends import EndpointSummarizer, LocalSummarizer

if TYPE_CHECKING:
    from hexad_summarize.formats.whisper import Recogniser

EMBEDDED_TOKENS = 510
GPU_MEETINGS = 32  # at once, each on a thread, so that their passages share the networks' runs


def shipped() -> Bundle:
    """The model that came with this release, even if the user has trained one of its name."""
    return Store([Path(__file__).parents[1] / "models"]).open("meeting-minutes")


class Transcript(Schema):
    """One meeting: its utterances, a transcript's text or a recording."""

    utterances: list[Utterance] = Field([], max_length=MOST_UTTERANCES)
    transcript: str | None = Field(
        None, max_length=4 * MOST_CHARACTERS, description="in place of `utterances`: a file's text"
    )
    heading: list[str] = Field([], description="lines to print above the minutes, such as a title")
    # Only a reader can make one, so no request can name a file.
    recording: SkipJsonSchema[InstanceOf[Source] | None] = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if not self.model_fields_set & {"utterances", "transcript", "recording"}:
            raise ValueError("give `utterances`, or a transcript's text as `transcript`")
        if self.transcript and self.utterances:
            raise ValueError("give `utterances` or `transcript`, not both")
        if self.transcript:
            self.heading, self.utterances = formats.text.parse(self.transcript)
        if sum(len(each.text) for each in self.utterances) > MOST_CHARACTERS:
            raise ValueError(f"it has over {MOST_CHARACTERS:,} characters; give each meeting alone")
        return self


class MeetingMinutes(Task[Transcript, MinutesOptions, Minutes]):
    """A meeting's summary, topics, decisions and action items, from its transcript or recording."""

    input, options, output = Transcript, MinutesOptions, Minutes
    view = MinutesView
    downloads = {"docx": "Minutes", "md": "Minutes", "csv": "Action items"}
    example = {
        "utterances": [
            {"speaker": "Ana", "start": 0, "end": 4, "text": "Ben, can you send the quote today?"},
            {"speaker": "Ben", "start": 4, "end": 6, "text": "Yes, will do."},
        ]
    }
    batch_cost, unit = 1, "% of a meeting"
    example_files = ("meetings/standup.vtt",)
    rows, rows_alone = "action_items", True
    readers = formats.READERS
    writers = {form: x for form, x in WRITERS.items() if form != "html"}  # the view holds that page

    def load(self, bundle: Bundle, device: str) -> None:
        self._bundle, self._device = bundle, device
        self._design = MinutesConfig.of(bundle)
        self.scorer = self._scorer(bundle)
        self._common = orjson.loads(bundle.read(COMMON_FILE))
        self._endpoint = endpoint = Endpoint.configured()
        self._remote = EndpointSummarizer(endpoint) if endpoint else None
        self._loading = Lock()
        if accelerated(device) and not endpoint:
            self.batch_cost = 100 * GPU_MEETINGS

    def fetch(self) -> None:
        _ = self._local, self._embedder, find_spec("faster_whisper") and self._recogniser

    def cost(self, item: Transcript) -> float:
        return 100

    def predict(
        self, batch: Sequence[Transcript], options: MinutesOptions, progress: Progress
    ) -> list[Minutes]:
        if options.instructions and not self._endpoint:
            raise BadInput(
                "option instructions: only a large model can follow them; "
                "set HEXAD_LLM_URL and HEXAD_LLM_MODEL, or leave them out"
            )
        models = self.models(options)

        def minutes(given: Transcript) -> Minutes:
            return self._minutes(given, models, options, progress)

        # Speech is recognised on the CPU, where one recording takes every core.
        if len(batch) == 1 or not accelerated(self._device) or any(x.recording for x in batch):
            return list(map(minutes, batch))
        with ThreadPoolExecutor(GPU_MEETINGS) as threads:
            return list(threads.map(minutes, batch))

    def models(self, options: MinutesOptions) -> Models:
        """The networks to use under these options."""
        summarizer = self._remote if self._remote and not options.local else self._local
        return Models(self.scorer, summarizer, self._embed, self._common)

    def _minutes(
        self, given: Transcript, models: Models, options: MinutesOptions, progress: Progress
    ) -> Minutes:
        said, left = given.utterances, 100
        endpoint = None if options.needs_detector else self._endpoint
        if given.recording:
            heard = self._recogniser.utterances
            said, left = heard(given.recording, lambda x: progress(95 * x), bool(endpoint)), 5
        said = renamed(said, options.speakers)
        if endpoint:
            return llm.write_minutes(said, endpoint, options, lambda x: progress(left * x))
        minutes = write_minutes(said, models, options, lambda x: progress(left * x))
        for item in [*minutes.action_items, *minutes.possible_items]:
            item.due_date = due_date(item.due, options.date)
        return minutes

    def _scorer(self, bundle: Bundle) -> Scorer:
        config, files = MinutesConfig.of(bundle), bundle.manifest.checksums
        tokenizer, encode = self._encoder(config.encoder, bundle)
        detector = Detector.of(bundle, Framer(tokenizer), encode)
        # A model of 0.1.0, or one whose labels had no outcomes or owners, borrows those heads.
        supplement = self._scorer(shipped()) if detector.is_basic else None
        lexicon = Lexicon(**load(bundle.read(LEXICON_FILE))) if LEXICON_FILE in files else None
        cues = load(bundle.read(CUES_FILE)) if CUES_FILE in files else {}
        return Scorer(detector, config.thresholds, supplement, lexicon, **cues)

    def _encoder(self, network: Pretrained, bundle: Bundle) -> tuple[Tokenizer, Encode]:
        if self._device == "cpu":
            return networks.fast_encoder(network, bundle)
        return networks.torch_encoder(network, bundle, self._device)

    @cached_property
    def _local(self) -> LocalSummarizer:
        summariser = self._design.summariser
        if self._device == "cpu" and summariser.convertible:
            parts = networks.fast_generator(summariser.network, self._bundle)
        else:
            parts = networks.torch_generator(summariser.network, self._bundle, self._device)
        return LocalSummarizer(summariser, *parts)

    @cached_property
    def _embedder(self) -> tuple[Tokenizer, Encode]:
        tokenizer, encode = self._encoder(self._design.embedder, self._bundle)
        tokenizer.no_padding()
        tokenizer.enable_truncation(EMBEDDED_TOKENS)  # the rest comes back as `overflowing`
        return tokenizer, encode

    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        with self._loading:
            tokenizer, encode = self._embedder
        pieces = [[each, *each.overflowing] for each in tokenizer.encode_batch(texts)]
        vectors = iter(encode(piece.ids for own in pieces for piece in own))
        sums: Any = np.array([sum(next(vectors).sum(0) for _ in own) for own in pieces])
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    @cached_property
    def _recogniser(self) -> "Recogniser":
        with needs("audio"):
            from hexad_summarize.formats.whisper import Recogniser
        return Recogniser(networks.converted(self._design.whisper, self._bundle))
