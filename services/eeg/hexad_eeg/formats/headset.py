"""A headset's table: a row for each sample, with its time, its channels and perhaps a marker."""

import re

import numpy as np

from hexad import grid
from hexad.errors import BadInput
from hexad.files import Source
from hexad.io.tables import column_name
from hexad_eeg.signal.channels import canonical_name, is_site, name_list
from hexad_eeg.signal.recording import Event, Recording, from_array

TIME = re.compile(r"(time|timestamps?|t)(_?\(?(s|sec|ms)\)?)?")
MARKER = re.compile(r"markers?\d?|stim\w*|events?|labels?|triggers?|annotations?")
COUNTER = re.compile(r"sample.*|index|counter|unnamed.*|")
GAP = 0.25  # seconds; headsets stamp samples in bursts, so shorter steps say nothing


def read_headset(source: Source, rate: float | None) -> Recording:
    """Read a table of samples. `rate`, in Hz, overrides the one measured from its timestamps."""
    with grid.open_grid(source) as text:
        if not (header := [column_name(cell) for cell in text.header]):
            raise BadInput("it has no header; name each channel in a row above the samples")
        time_column = next((n for n, name in enumerate(header) if TIME.fullmatch(name)), None)
        marker_column = next((n for n, name in enumerate(header) if MARKER.fullmatch(name)), None)
        names = [canonical_name(re.sub(r"\s*[(\[].*", "", cell)) for cell in text.header]
        numeric = [n for n in range(len(header)) if any(map(grid.is_number, _column(text, n)))]
        others = [
            n
            for n in numeric
            if n not in (time_column, marker_column) and not COUNTER.fullmatch(header[n])
        ]
        picks = [n for n, name in enumerate(names) if is_site(name)] or others
        if not picks or (time_column is None and not rate):
            hint = "add --set sfreq=HZ" if picks else "give a column for each channel"
            raise BadInput(f"its columns are {name_list(text.header)}, with no timestamps; {hint}")
        data, stamps, markers = [], [], list[str]()
        for block in text.blocks():
            data.append(block.numbers(picks).astype(np.float32))
            if time_column is not None:
                stamps.append(_seconds(block, time_column))
            if marker_column is not None:
                markers += block.texts([marker_column])[:, 0].tolist()
        samples, segments = np.concatenate(data).T, np.zeros((1, 2))
        if stamps:
            rate, segments = _rate_and_segments(np.concatenate(stamps), rate)
        recording = from_array(source.name, [names[n] for n in picks], rate or 0, samples)
    recording.segments, last = segments, ""
    for sample, cell in enumerate(markers):
        if cell != last and (marker := re.sub(r"\.0*$", "", cell.strip())) not in {
            "0",
            *grid.MISSING,
        }:
            start, first = segments[np.searchsorted(segments[:, 1], sample, "right") - 1]
            recording.events.append(Event(float(start + (sample - first) / recording.rate), marker))
        last = cell
    return recording


def _column(text: grid.Grid, index: int) -> list[str]:
    return [row[index] for row in text.sample if index < len(row)]


def _seconds(block: grid.Block, column: int) -> np.ndarray:
    stamps = block.texts([column])[:, 0]
    if ":" not in stamps[0]:
        times = block.numbers([column])[:, 0]
    else:
        try:
            times = np.array([x.strip(" Z") for x in stamps], "datetime64[us]").astype(float) / 1e6
        except ValueError:
            raise BadInput("write its times as seconds, or as 2024-05-31 14:03:22.125") from None
    block.check(~np.isfinite(times), "the time is missing; fill it in, or remove the row")
    return times


def _rate_and_segments(times: np.ndarray, rate: float | None) -> tuple[float, np.ndarray]:
    """Return the sampling rate, and the continuous segments between gaps."""
    if len(times) < 2 or times[-1] <= times[0]:
        raise BadInput("its times do not rise; sort it by time, or remove that column")
    steps = np.diff(times)
    if (
        np.minimum(steps, 20 * np.median(steps[steps > 0])).mean() > 0.05
    ):  # under 20 Hz: they are ms
        times, steps = times / 1000, steps / 1000
    if (steps < -GAP).any():
        raise BadInput(f"its time goes back at sample {steps.argmin() + 2:,}; split it there")
    firsts = np.flatnonzero(np.append(True, steps > GAP))
    measured = 1 / max(steps[steps <= GAP].sum() / max((steps <= GAP).sum(), 1), 1e-9)
    nominal = min((100, 125, 128, 160, 200, 250, 256, 500, 512), key=lambda x: abs(x - measured))
    rate = rate or (nominal if abs(nominal / measured - 1) < 0.01 else round(measured))
    starts = times[firsts] - times[0]
    # A segment whose clock ran fast must not overlap the next.
    starts = np.maximum.accumulate(starts - firsts / rate) + firsts / rate
    return float(rate), np.stack([starts, firsts], 1)
