"""A model while it is being trained. It can run, exactly as it will once it is saved."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from rouge_score.rouge_scorer import RougeScorer

from hexad.errors import BadInput, HexadError
from hexad.models.store import Bundle
from hexad_summarize import networks
from hexad_summarize.config import MinutesConfig
from hexad_summarize.detection.detector import Detector, Framer
from hexad_summarize.minutes.task import MeetingMinutes
from hexad_summarize.writing.backends import LocalSummarizer, Request
from hexad_summarize.writing.passages import SECTION_TOKENS, Passages, labelled
from hexad_training.common.lora import draft_bundle
from hexad_training.summarize.data import Meeting


@dataclass
class Draft:
    """A model's config and files, in memory."""

    design: MinutesConfig
    files: dict[str, bytes]

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        """A copy of a stored model."""
        return cls(MinutesConfig.of(bundle), {x: bundle.read(x) for x in bundle.manifest.checksums})

    def drop(self, role: str) -> None:
        """Remove the files of the network with that role."""
        self.files = {x: data for x, data in self.files.items() if not x.startswith(f"{role}/")}

    def bundle(self, scratch: Path) -> Bundle:
        """It as a bundle in the folder `scratch`, to load."""
        return draft_bundle(scratch, "meeting-minutes", self.design.model_dump(), self.files)


def loaded(bundle: Bundle, device: str) -> MeetingMinutes:
    task = MeetingMinutes()
    task.load(bundle, device)
    return task


def check_encoder(bundle: Bundle, meeting: Meeting) -> None:
    """8 bits must give nearly the scores that Torch does."""
    network = MinutesConfig.of(bundle).encoder
    both = (networks.fast_encoder(network, bundle), networks.torch_encoder(network, bundle, "cpu"))
    fast, exact = (
        Detector.of(bundle, Framer(tokenizer), encode).scores(meeting.sentences[:100]).logits
        for tokenizer, encode in both
    )
    if np.abs(fast - exact).mean() > 0.6:
        raise HexadError("the detector scores differently in 8 bits; no model was saved")


def converts(bundle: Bundle, meeting: Meeting) -> bool:
    """Whether CTranslate2 knows the summariser's architecture, and writes roughly as Torch does."""
    summariser = MinutesConfig.of(bundle).summariser
    exact = LocalSummarizer(
        summariser, *networks.torch_generator(summariser.network, bundle, "cpu")
    )
    try:
        fast = LocalSummarizer(summariser, *networks.fast_generator(summariser.network, bundle))
    except BadInput:
        return False
    passages = Passages(meeting.sentences, exact.sizes(labelled(meeting.sentences)))
    count = len(meeting.sentences)
    starts = sorted({count * quarter // 4 for quarter in range(4)})
    chosen = (passages.fitting(range(start, count), SECTION_TOKENS // 2) for start in starts)
    requests = [Request("section", passages.text(lines)) for lines in chosen]
    texts = [
        " ".join(best for best, *_ in summarizer.write(requests)) for summarizer in (exact, fast)
    ]
    # Beams that nearly tie part ways in 8 bits. A failed conversion shares next to no words.
    alike = RougeScorer(["rouge1"]).score(*texts)["rouge1"]
    return texts[0] == texts[1] or alike.fmeasure > 0.25
