"""Cut windows from a recording and prepare them. Training, files and live sessions all use this.

Each window is filtered on its own, so it depends on no later sample and needs no state.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hexad.errors import BadInput
from hexad.schema import Schema
from hexad_eeg.signal import channels
from hexad_eeg.signal.recording import Recording

MICROVOLTS = {"V": 1e6, "mV": 1e3, "uV": 1}
VOLTS_BELOW, MICROVOLTS_ABOVE = 5e-3, 0.3  # a window's standard deviation
FLAT, CLIPPED = 0.25, 0.05  # seconds without change, and at a channel's extreme
AT_ONCE = 2**21  # samples of all channels that are read at a time


class Preparation(Schema):
    channels: list[str]
    rate: float
    start: float  # seconds from the cue
    end: float
    low: float | None = None  # Hz
    high: float | None = None
    reference: Literal["recorded", "average"] = "recorded"
    baseline: bool = False  # whether each channel's mean before the cue is taken off
    table: bool = False  # rows of features, which are taken as they are

    @property
    def length(self) -> int:
        return round((self.end - self.start) * self.rate)


class Windows(NamedTuple):
    problems: list[str | None]
    data: np.ndarray  # of those with none: [window, channel, sample] in microvolts


class Cutter:
    def __init__(self, recording: Recording, how: Preparation) -> None:
        self.recording, self.how = recording, how
        if recording.table != how.table or (how.table and recording.rate != how.rate):
            kind = f"rows of {how.rate:g} features a channel" if how.table else "a signal"
            raise BadInput(f"the model takes {kind}, which this is not")
        if recording.rate < min(how.rate, 75) and not how.table:
            raise BadInput(f"at {recording.rate:g} Hz it lacks frequencies that the model uses")
        room, slack = recording.room, 1 / recording.rate
        if room and (how.start < room[0] - slack / 2 or how.end > room[1] + slack / 2):
            raise BadInput(
                f"its epochs run from {room[0]:g} to {room[1]:g} s after the cue, and the model "
                f"needs {how.start:g} to {how.end:g} s; cut longer ones, or train a model on these"
            )
        self.match = channels.match(
            tuple(recording.channels), tuple(how.channels), recording.bad_channels
        )
        before = min(max(room[0] if room else -0.5, -0.5), 0) if how.baseline else 0
        self.lead = (
            round((how.start - before) * recording.rate) if before < min(how.start, 0) else 0
        )
        self._before = round(-before * recording.rate) if self.lead else 0
        self.length = int((how.end - how.start) * recording.rate + 0.01)

    def notes(self) -> list[str]:
        filled = self.match.interpolated
        return (
            [f"interpolated, being missing or bad: {channels.name_list(filled)}"] if filled else []
        )

    def batches(self, cues: np.ndarray) -> Iterator[Windows]:
        """In order, a few at a time, so that memory does not grow with the recording."""
        firsts, whole = self.recording.locate(
            cues + self.how.start - self.lead / self.recording.rate, self.lead + self.length
        )
        most, at = AT_ONCE // len(self.match.picks), 0
        while at < len(cues):
            near = abs(firsts[at : at + max(most // self.length, 1)] - firsts[at]) <= most
            batch = slice(at, at := at + int(np.append(near, False).argmin()))
            yield self._cut(cues[batch], firsts[batch], whole[batch])

    def cut(self, cues: np.ndarray) -> Windows:
        batches = list(self.batches(cues))
        empty = np.zeros((0, len(self.how.channels), self.how.length), np.float32)
        return Windows(
            [x for batch in batches for x in batch.problems],
            np.concatenate([empty, *(x.data for x in batches)]),
        )

    def _cut(self, cues: np.ndarray, firsts: np.ndarray, whole: np.ndarray) -> Windows:
        recording, how, length = self.recording, self.how, self.lead + self.length
        outside = (cues + how.start < recording.pieces[0, 0]) | (
            cues + how.end > recording.duration
        )
        problems = np.where(whole, None, np.where(outside, "outside the recording", "gap"))  # type: ignore[call-overload]
        for start, end in recording.bad_stretches:
            problems[whole & (cues + how.end > start) & (cues + how.start <= end)] = "marked as bad"
        data = np.zeros((0, len(how.channels), how.length), np.float32)
        if len(kept := np.flatnonzero(~problems.astype(bool))):
            low = int(firsts[kept].min())
            stretch = recording.read(self.match.picks, low, int(firsts[kept].max()) + length)
            cut = sliding_window_view(stretch, length, 1).swapaxes(0, 1)[firsts[kept] - low]
            names = [recording.channels[pick] for pick in self.match.picks]
            problems[kept] = faults = _faults(cut, names, None if how.table else recording.rate)
            if any(faults):
                cut = cut[[not fault for fault in faults]]
            data = self._prepare(cut) if len(cut) else data
        return Windows(problems.tolist(), data)

    def _prepare(self, cut: np.ndarray) -> np.ndarray:
        how, rate = self.how, self.recording.rate
        if how.table:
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
        if how.reference == "average":
            data -= data.mean(1, keepdims=True)
        if rate == how.rate and data.shape[-1] == how.length and not (how.low or how.high):
            return data
        from scipy import signal

        if rate != how.rate:
            ratio = Fraction(how.rate / rate).limit_denominator(1000)
            data = signal.resample_poly(data, *ratio.as_integer_ratio(), -1, padtype="line")
        data = np.pad(data, ((0, 0), (0, 0), (0, max(how.length - data.shape[-1], 0))), "edge")
        for kind, edge in (("highpass", how.low), ("lowpass", how.high)):
            if edge and edge < how.rate / 2:
                sections = signal.butter(4, edge, kind, fs=how.rate, output="sos")
                data = signal.sosfiltfilt(sections, data, padlen=min(how.length - 1, int(how.rate)))
        return data[..., : how.length].astype(np.float32)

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
        usual = np.median(sizes[~unclear])
        return np.where(np.where(unclear, usual, sizes) <= VOLTS_BELOW, 1e6, 1).astype(np.float32)


def _faults(cut: np.ndarray, names: Sequence[str], rate: float | None) -> list[str | None]:
    high, low = cut.max(-1, keepdims=True), cut.min(-1, keepdims=True)
    kinds = {"NaN": ~(np.maximum(high, -low.astype(float)) < 1e15)[..., 0]}
    if rate:
        still, length = cut[..., 1:] == cut[..., :-1], min(round(FLAT * rate), cut.shape[-1] - 1)
        suspect = np.count_nonzero(still, axis=-1) >= min(length, CLIPPED * rate / 2)
        flat, clipped = np.zeros((2, *suspect.shape), bool)
        run = np.cumsum(np.pad(still[suspect], ((0, 0), (1, 0))), -1)
        flat[suspect] = (run[:, length:] - run[:, :-length] == length).any(-1)
        rows = cut[suspect]
        pinned = still[suspect] & ((rows == high[suspect]) | (rows == low[suspect]))[:, 1:]
        clipped[suspect] = pinned.sum(-1) >= max(CLIPPED * rate, 0.02 * cut.shape[-1])
        kinds |= {"clipped": clipped & (high > low)[..., 0], "flat": flat}
    faults: list[str | None] = [None] * len(cut)
    for kind, faulty in reversed(kinds.items()):
        for index in np.flatnonzero(faulty.any(-1)):
            faults[index] = (
                f"{kind}: {channels.name_list([names[x] for x in faulty[index].nonzero()[0]], 4)}"
            )
    return faults
