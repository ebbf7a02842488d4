"""A recording's words, by Whisper. It gives times, and no speakers."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from faster_whisper import WhisperModel

from hexad.errors import BadInput
from hexad.files import Source
from hexad.runtime import cores
from hexad_summarize.formats.sound import RATE, read_samples
from hexad_summarize.text.language import not_english
from hexad_summarize.text.transcript import Utterance

PIECE_SECONDS = 600  # Whisper's front end holds several copies of all that it is given


class Recogniser:
    """Whisper on the CPU, from the folder of its CTranslate2 conversion."""

    def __init__(self, folder: Path) -> None:
        self._model = WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=cores())

    def utterances(
        self, source: Source, progress: Callable[[float], None], any_language: bool = False
    ) -> list[Utterance]:
        """What is said in a recording, which must be in English unless `any_language` is set."""
        language = None
        samples, said, start = read_samples(source), list[Utterance](), 0
        while start < len(samples):
            stop = _pause_near(samples, start + PIECE_SECONDS * RATE)
            # Without the last text as a prompt, Whisper gets stuck on a phrase far less often.
            segments, heard = self._model.transcribe(
                samples[start:stop] / np.float32(2**15),
                language=language,
                beam_size=1,
                temperature=0,
                vad_filter=True,
                condition_on_previous_text=False,
            )
            language = heard.language if heard.duration_after_vad else language
            if language not in (None, "en") and not any_language:
                raise BadInput(not_english(heard.language))
            for each in segments:
                begins, ends = (round(time + start / RATE, 2) for time in (each.start, each.end))
                said.append(Utterance(start=begins, end=ends, text=each.text.strip()))
            progress((stop - start) / len(samples))
            start = stop
        return said


def _pause_near(samples: np.ndarray, at: int) -> int:
    """The quietest fifth of a second in the next ten seconds, so that no word is cut."""
    if at + 20 * RATE > len(samples):
        return len(samples)
    loudness = np.abs(samples[at : at + 10 * RATE].astype(int)).reshape(50, -1).sum(1)
    return at + int((loudness.argmin() + 0.5) * RATE / 5)
