"""Cut and preprocess windows of a recording, alike for training, files and live sessions.

Each window is filtered on its own, so it depends on no later sample and needs no state.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hexad.errors import BadInput
from hexad.schema import Schema
from hexad_eeg.signal import channels, screening
from hexad_eeg.signal.recording import Event, Recording

MICROVOLTS = {"V": 1e6, "mV": 1e3, "uV": 1}
VOLTS_BELOW, MICROVOLTS_ABOVE = 5e-3, 0.3  # a window's standard deviation
ZERO = 1e-7  # volts; rounding to 16 bits may leave a channel of zeros this far off
FLAT, CLIPPED = 0.25, 0.05  # seconds without change, and at a channel's extreme
PROBES = 8  # seconds, spread over a recording, in all of which a dead channel is constant
BATCH_SAMPLES = 2**21  # samples of all channels that are read at a time
MARKED = "marked as bad"


class Preprocessing(Schema):
    """A model's input: its channels, sampling rate in Hz, window, band-pass and reference."""

    channels: list[str]
    rate: float
    start: float  # seconds from the cue
    end: float
    low: float | None = None  # Hz
    high: float | None = None
    reference: Literal["recorded", "average"] = "recorded"
    baseline: bool = False  # whether each channel's mean before the cue is taken off
    table: bool = False  # rows of features, which are taken as they are

    def describe(self) -> str:
        """Say in words which window and channels these are."""
        names = f"{len(self.channels)} channels ({channels.name_list(self.channels, 64)})"
        if self.table:
            return f"rows of {self.rate:g} features for each of {names}"
        reference = "average" if self.reference == "average" else "recorded"
        window = f"the window {self.start:g} to {self.end:g} s"
        return f"{window}, at {self.rate:g} Hz, of {names} in the {reference} reference"

    @property
    def length(self) -> int:
        """The samples in a window."""
        return round((self.end - self.start) * self.rate)


class Windows(NamedTuple):
    """The reason each window was rejected, or None, and the data of those that were kept."""

    problems: list[str | None]
    data: np.ndarray  # [kept window, channel, sample] in microvolts
    indices: np.ndarray  # [kept window, index] of `screening`, from the samples as recorded

    def screened(self, screen: screening.Screen) -> "Windows":
        """Reject those too that are not EEG."""
        refusals = screen.problems(self.indices)
        if not any(refusals):
            return self
        remaining, kept = iter(refusals), [not refusal for refusal in refusals]
        problems = [problem or next(remaining) for problem in self.problems]
        return Windows(problems, self.data[kept], self.indices[kept])


def dead_channels(recording: Recording, among: Iterable[int]) -> list[str]:
    """Return those of the channels `among` that are constant wherever the recording is probed."""
    picks, size = list(among), min(round(recording.rate), recording.size)
    if recording.table or size < 2:
        return []
    for first in np.linspace(0, recording.size - size, PROBES).astype(int).tolist():
        if picks:
            samples = recording.read(picks, first, first + size)
            picks = [x for x, row in zip(picks, samples, strict=True) if (row == row[0]).all()]
    return [recording.channels[pick] for pick in picks]


class Epocher:
    """Cuts windows around cues, rejects bad ones and preprocesses the rest, like `mne.Epochs`."""

    def __init__(self, recording: Recording, preprocessing: Preprocessing) -> None:
        self.recording, self.preprocessing = recording, preprocessing
        if recording.table != preprocessing.table or (
            preprocessing.table and recording.rate != preprocessing.rate
        ):
            kind = (
                f"rows of {preprocessing.rate:g} features a channel"
                if preprocessing.table
                else "a signal"
            )
            raise BadInput(f"the model takes {kind}, which this is not")
        if recording.rate < min(preprocessing.rate, 75) and not preprocessing.table:
            raise BadInput(f"at {recording.rate:g} Hz it lacks frequencies that the model uses")
        epoch_span, slack = recording.epoch_span, 1 / recording.rate
        if epoch_span and (
            preprocessing.start < epoch_span[0] - slack / 2
            or preprocessing.end > epoch_span[1] + slack / 2
        ):
            raise BadInput(
                f"its epochs run from {epoch_span[0]:g} to {epoch_span[1]:g} s after the cue, "
                f"and the model needs {preprocessing.start:g} to {preprocessing.end:g} s; "
                "cut longer ones, or train a model on these"
            )
        self._dead: list[str] | None = None
        self.match = self._match((), recording.reference)
        before = (
            min(max(epoch_span[0] if epoch_span else -0.5, -0.5), 0)
            if preprocessing.baseline
            else 0
        )
        self.lead = (
            round((preprocessing.start - before) * recording.rate)
            if before < min(preprocessing.start, 0)
            else 0
        )
        self._before = round(-before * recording.rate) if self.lead else 0
        self.length = int((preprocessing.end - preprocessing.start) * recording.rate + 0.01)

        self.find_dead_channels()

    def _match(self, dead: Collection[str], reference: str | None) -> channels.ChannelMapping:
        recording, wanted = self.recording, tuple(self.preprocessing.channels)
        names, bad = tuple(recording.channels), recording.bad_channels | frozenset(dead)
        # To a model that keeps the recorded reference, a channel of zeros would be a novelty.
        if reference in wanted and self.preprocessing.reference == "recorded":
            with suppress(BadInput):
                return channels.match(names, wanted, bad)
        return channels.match(names, wanted, bad, reference)

    def find_dead_channels(self) -> None:
        """Do without the channels that never change, as when a file has its reference as zeros.

        It looks once, as soon as the recording has a second of samples.
        """
        recording = self.recording
        if self._dead is not None or recording.size < recording.rate:
            return
        dead, self._dead = dead_channels(recording, self.match.picks), []
        if not 0 < len(dead) < len(self.match.picks):
            return
        with suppress(BadInput):  # if too many are dead, each window says so
            alone = dead[0] if len(dead) == 1 and not recording.reference else None
            try:
                self.match = self._match(dead, recording.reference)
            except BadInput:
                # Of a few channels none can be interpolated, but one of zeros is the reference.
                if (
                    not alone
                    or abs(recording.read([recording.channels.index(alone)], 0, 1)).max() > ZERO
                ):
                    raise
                self.match = self._match(dead, alone)
            self._dead = dead

    def notes(self) -> list[str]:
        """Return the reader's notes, and one that names any interpolated or dead channels."""
        named = {
            "interpolated, being missing or bad": self.match.interpolated,
            "constant throughout, as a reference channel is, and so not read": self._dead,
        }
        return [
            *self.recording.notes,
            *(f"{what}: {channels.name_list(names)}" for what, names in named.items() if names),
        ]

    def batches(self, cues: np.ndarray) -> Iterator[Windows]:
        """Yield the windows at `cues`, in seconds, a few at a time so that memory stays bounded."""
        firsts, whole = self.recording.locate(
            cues + self.preprocessing.start - self.lead / self.recording.rate,
            self.lead + self.length,
        )
        most, at = BATCH_SAMPLES // len(self.match.picks), 0
        while at < len(cues):
            near = abs(firsts[at : at + max(most // self.length, 1)] - firsts[at]) <= most
            batch = slice(at, at := at + int(np.append(near, False).argmin()))
            yield self._cut(cues[batch], firsts[batch], whole[batch])

    def cut(self, cues: np.ndarray) -> Windows:
        """Return the windows at `cues`, in seconds, all at once."""
        batches = list(self.batches(cues))
        empty = np.zeros(
            (0, len(self.preprocessing.channels), self.preprocessing.length), np.float32
        )
        return Windows(
            [x for batch in batches for x in batch.problems],
            np.concatenate([empty, *(x.data for x in batches)]),
            np.concatenate([screening.NONE, *(x.indices for x in batches)]),
        )

    def trials(self, events: Sequence[Event]) -> Windows:
        """Return the windows at `events`, rejecting those that the file itself rejects."""
        found = self.cut(np.array([event.onset for event in events if not event.rejected]))
        problems = iter(found.problems)
        return found._replace(problems=[MARKED if x.rejected else next(problems) for x in events])

    def _cut(self, cues: np.ndarray, firsts: np.ndarray, whole: np.ndarray) -> Windows:
        recording = self.recording
        preprocessing = self.preprocessing
        length = self.lead + self.length
        outside = (cues + preprocessing.start < recording.segments[0, 0]) | (
            cues + preprocessing.end > recording.duration
        )
        problems = np.where(whole, None, np.where(outside, "outside the recording", "gap"))  # type: ignore[call-overload]
        for start, end in recording.bad_segments:
            problems[
                whole & (cues + preprocessing.end > start) & (cues + preprocessing.start <= end)
            ] = MARKED
        data = np.zeros((0, len(preprocessing.channels), preprocessing.length), np.float32)
        indices = screening.NONE
        if len(kept := np.flatnonzero(~problems.astype(bool))):
            low = int(firsts[kept].min())
            samples = recording.read(self.match.picks, low, int(firsts[kept].max()) + length)
            cut = sliding_window_view(samples, length, 1).swapaxes(0, 1)[firsts[kept] - low]
            names = [recording.channels[pick] for pick in self.match.picks]
            problems[kept] = rejections = _rejection_reasons(
                cut, names, None if preprocessing.table else recording.rate
            )
            if any(rejections):
                cut = cut[[not fault for fault in rejections]]
            if len(cut):
                data = self._prepare(cut)
                rate = None if preprocessing.table else recording.rate
                indices = screening.measure(cut[..., self.lead :], rate)
        return Windows(problems.tolist(), data, indices)

    def _prepare(self, cut: np.ndarray) -> np.ndarray:
        preprocessing, rate = self.preprocessing, self.recording.rate
        if preprocessing.table:
            data = cut.astype(np.float32)
            return data if self.match.mix is None else self.match.mix @ data
        # Offsets go first: some amplifiers' are so large that float32 would lose the signal.
        level = cut[..., : self._before or None].mean(
            -1, keepdims=True, dtype=np.result_type(cut, "f4")
        )
        data = (cut[..., self.lead :] - level).astype(np.float32, copy=False)
        data *= self._microvolts(data)[:, None, None]
        if self.match.mix is not None:
            data = self.match.mix @ data
        if preprocessing.reference == "average":
            data -= data.mean(1, keepdims=True)
        if (
            rate == preprocessing.rate
            and data.shape[-1] == preprocessing.length
            and not (preprocessing.low or preprocessing.high)
        ):
            return data
        from scipy import signal

        if rate != preprocessing.rate:
            ratio = Fraction(preprocessing.rate / rate).limit_denominator(1000)
            data = signal.resample_poly(data, *ratio.as_integer_ratio(), -1, padtype="line")
        data = np.pad(
            data, ((0, 0), (0, 0), (0, max(preprocessing.length - data.shape[-1], 0))), "edge"
        )
        for kind, edge in (("highpass", preprocessing.low), ("lowpass", preprocessing.high)):
            if edge and edge < preprocessing.rate / 2:
                sections = signal.butter(4, edge, kind, fs=preprocessing.rate, output="sos")
                data = signal.sosfiltfilt(
                    sections, data, padlen=min(preprocessing.length - 1, int(preprocessing.rate))
                )
        return data[..., : preprocessing.length].astype(np.float32)

    def _microvolts(self, data: np.ndarray) -> np.ndarray:
        """Files often misstate their unit, and EEG has so narrow a range that its size tells."""
        if unit := self.recording.unit:
            return np.full(len(data), MICROVOLTS[unit], np.float32)
        sizes = np.median(data[..., ::4].std(-1), -1)
        unclear = (sizes > VOLTS_BELOW) & (sizes < MICROVOLTS_ABOVE)
        if unclear.all():
            raise BadInput(
                f"its values vary by about {np.median(sizes):.2g}, which is too much for volts and "
                "too little for microvolts; say which unit it is in, with --set unit=V, mV or uV"
            )
        typical = np.median(sizes[~unclear])
        return np.where(np.where(unclear, typical, sizes) <= VOLTS_BELOW, 1e6, 1).astype(np.float32)


def _rejection_reasons(
    cut: np.ndarray, names: Sequence[str], rate: float | None
) -> list[str | None]:
    high, low = cut.max(-1, keepdims=True), cut.min(-1, keepdims=True)
    kinds = {"NaN": ~(np.maximum(high, -low.astype(float)) < 1e15)[..., 0]}
    if rate:
        unchanged = cut[..., 1:] == cut[..., :-1]
        length = min(round(FLAT * rate), cut.shape[-1] - 1)
        suspect = np.count_nonzero(unchanged, axis=-1) >= min(length, CLIPPED * rate / 2)
        flat, clipped = np.zeros((2, *suspect.shape), bool)
        run = np.cumsum(np.pad(unchanged[suspect], ((0, 0), (1, 0))), -1)
        flat[suspect] = (run[:, length:] - run[:, :-length] == length).any(-1)
        rows = cut[suspect]
        at_extreme = unchanged[suspect] & ((rows == high[suspect]) | (rows == low[suspect]))[:, 1:]
        clipped[suspect] = at_extreme.sum(-1) >= max(CLIPPED * rate, 0.02 * cut.shape[-1])
        kinds |= {"clipped": clipped & (high > low)[..., 0], "flat": flat}
    reasons: list[str | None] = [None] * len(cut)
    for kind, affected in reversed(kinds.items()):
        for index in np.flatnonzero(affected.any(-1)):
            reasons[index] = (
                f"{kind}: {channels.name_list([names[x] for x in affected[index].nonzero()[0]], 4)}"
            )
    return reasons
