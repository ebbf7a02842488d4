"""A headset's table: a row for each sample, with its time, its channels and perhaps a marker."""

import re

import numpy as np

from hexad import grid
from hexad.errors import BadInput
from hexad.files import Source
from hexad.io.tables import column_name
from hexad_eeg.signal.channels import canonical, is_site, name_list
from hexad_eeg.signal.recording import Event, Recording, of_array

TIME = re.compile(r"(time|timestamps?|t)(_?\(?(s|sec|ms)\)?)?")
MARKER = re.compile(r"markers?\d?|stim\w*|events?|labels?|triggers?|annotations?")
COUNTER = re.compile(r"sample.*|index|counter|unnamed.*|")
GAP = 0.25  # seconds; headsets stamp samples in bursts, so shorter steps say nothing


def read_headset(source: Source, rate: float | None) -> Recording:
    with grid.open_grid(source) as text:
        if not (header := [column_name(cell) for cell in text.header]):
            raise BadInput("it has no header; name each channel in a row above the samples")
        clock = next((n for n, name in enumerate(header) if TIME.fullmatch(name)), None)
        marker = next((n for n, name in enumerate(header) if MARKER.fullmatch(name)), None)
        names = [canonical(re.sub(r"\s*[(\[].*", "", cell)) for cell in text.header]
        numeric = [n for n in range(len(header)) if any(map(grid.is_number, _column(text, n)))]
        others = [
            n for n in numeric if n not in (clock, marker) and not COUNTER.fullmatch(header[n])
        ]
        picks = [n for n, name in enumerate(names) if is_site(name)] or others
        if not picks or (clock is None and not rate):
            hint = "add --set sfreq=HZ" if picks else "give a column for each channel"
            raise BadInput(f"its columns are {name_list(text.header)}, with no timestamps; {hint}")
        data, stamps, marks = [], [], list[str]()
        for block in text.blocks():
            data.append(block.numbers(picks).astype(np.float32))
            if clock is not None:
                stamps.append(_seconds(block, clock))
            if marker is not None:
                marks += block.texts([marker])[:, 0].tolist()
        samples, pieces = np.concatenate(data).T, np.zeros((1, 2))
        if stamps:
            rate, pieces = _clock(np.concatenate(stamps), rate)
        found = of_array(source.name, [names[n] for n in picks], rate or 0, samples)
    found.pieces, last = pieces, ""
    for sample, cell in enumerate(marks):
        if cell != last and (mark := re.sub(r"\.0*$", "", cell.strip())) not in {
            "0",
            *grid.MISSING,
        }:
            start, first = pieces[np.searchsorted(pieces[:, 1], sample, "right") - 1]
            found.events.append(Event(float(start + (sample - first) / found.rate), mark))
        last = cell
    return found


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


def _clock(times: np.ndarray, rate: float | None) -> tuple[float, np.ndarray]:
    """The rate, and the pieces between gaps."""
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
    usual = min((100, 125, 128, 160, 200, 250, 256, 500, 512), key=lambda x: abs(x - measured))
    rate = rate or (usual if abs(usual / measured - 1) < 0.01 else round(measured))
    starts = times[firsts] - times[0]
    # A piece whose clock ran fast must not overlap the next.
    starts = np.maximum.accumulate(starts - firsts / rate) + firsts / rate
    return float(rate), np.stack([starts, firsts], 1)
