"""A headset's table: a row for each sample, with its time, its channels and perhaps a marker."""

import re

import numpy as np

from hexad import grid
from hexad.errors import BadInput
from hexad.files import Source
from hexad.io.tables import TITLE_ROWS, column_name, no_column
from hexad_eeg.formats import clock
from hexad_eeg.formats.choices import Choices
from hexad_eeg.signal.channels import canonical_name, is_site, name_list, without_reference
from hexad_eeg.signal.events import marker_text, merged
from hexad_eeg.signal.recording import Event, Recording, from_array

TIME = re.compile(r"(time(_?stamps?)?|t)(_?\(?(s|sec|ms)\)?)?|time:\d+hz")
# Emotiv's MarkerIndex and MarkerType only count and sort its markers.
MARKER = re.compile(
    r"markers?_?(\d|channel|value(int)?)?|(eeg\.)?markerhardware|stim\w*|events?(_id)?|labels?"
    r"|triggers?|annotations?"
)
COUNTER = re.compile(r"sample.*|index|counter|unnamed.*|epoch|")
EXG = re.compile(r"(exg|eeg)_?(channel)?_?\d+")  # OpenBCI's, beside its motion and analogue inputs
STATED_RATE = re.compile(r"sampl(?:e|ing)[ _]rate\W+(?:eeg_)?(\d{2,5}(?:\.\d+)?)", re.I)


def _channel_names(header: list[str]) -> list[str]:
    return [canonical_name(re.sub(r"\s*[(\[].*", "", cell)) for cell in header]


def is_signal(source: Source) -> bool:
    """Whether a table in a folder holds samples, and not notes, responses or results."""
    try:
        with grid.open_grid(source) as text:
            header, sites = list(map(column_name, text.header)), _channel_names(text.header)
            numeric = sum(map(grid.is_number, text.sample[-1]))
            named = sum(map(is_site, without_reference(sites)[0]))
            named += sum(bool(EXG.fullmatch(name)) for name in header)
            if len(text.sample) < TITLE_ROWS / 2 or not numeric:
                return False
            if named > 1:
                return True
            column = next((n for n, name in enumerate(header) if TIME.fullmatch(name)), None)
            if column is None or numeric < 2:
                return False
            times = _in_seconds(_seconds(next(text.blocks()), column))
            return bool(times[-1] - times[0] < len(times) / 20)
    except BadInput:
        return False


def _stated_rate(source: Source) -> float | None:
    """OpenBCI and Emotiv state it above the header, and stamp samples only as they arrive."""
    if source.suffix == "xlsx":
        return None
    with source.text() as stream:
        found = STATED_RATE.search(stream.read(2000))
    return float(found[1]) if found else None


def read_headset(source: Source, choices: Choices) -> Recording:
    """Read a table of samples. A rate that is given or stated overrides that of its timestamps."""
    rate = choices.rate or _stated_rate(source)
    with grid.open_grid(source) as text:
        if not (header := [column_name(cell) for cell in text.header]):
            raise BadInput("it has no header; name each channel in a row above the samples")
        time_column = next((n for n, name in enumerate(header) if TIME.fullmatch(name)), None)
        marker_columns = [n for n, name in enumerate(header) if MARKER.fullmatch(name)]
        if choices.marker:
            if column_name(choices.marker) not in header:
                hint = "correct the option marker"
                error = no_column(source, [choices.marker], text.header, hint)
                raise BadInput(str(error).removeprefix(f"{source.name}: "))
            marker_columns = [header.index(column_name(choices.marker))]
        names = _channel_names(text.header)
        numeric = [n for n in range(len(header)) if any(map(grid.is_number, _column(text, n)))]
        others = [
            n
            for n in numeric
            if n != time_column
            and n not in marker_columns
            and not (COUNTER.fullmatch(header[n]) or MARKER.fullmatch(header[n]))
        ]
        picks = (
            [n for n, name in enumerate(without_reference(names)[0]) if is_site(name)]
            or [n for n in others if EXG.fullmatch(header[n])]
            or others
        )
        if not picks or (time_column is None and not rate):
            hint = "add --set sfreq=HZ" if picks else "give a column for each channel"
            raise BadInput(f"its columns are {name_list(text.header)}, with no timestamps; {hint}")
        data, stamps, cells = [], [], []
        for block in text.blocks():
            data.append(block.numbers(picks).astype(np.float32))
            if time_column is not None:
                stamps.append(_seconds(block, time_column))
            if marker_columns:
                cells.append(block.texts(marker_columns))
        samples, segments, notes = np.concatenate(data).T, np.zeros((1, 2)), []
        if stamps:
            times = _in_seconds(np.concatenate(stamps))
            rate, segments = clock.rate_and_segments(times, rate)
            notes = [] if choices.rate else clock.rate_notes(times, rate)
        recording = from_array(source.name, [names[n] for n in picks], rate or 0, samples)
    recording.segments, recording.notes = segments, notes
    for column in np.concatenate(cells).T if cells else ():
        recording.events = merged(recording.events, _markers(recording, column))
    return recording


def _markers(recording: Recording, cells: np.ndarray) -> list[Event]:
    changes = np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))
    found = zip(clock.onsets(recording, changes).tolist(), cells[changes], strict=True)
    return [
        Event(onset, marker)
        for onset, cell in found
        if (marker := marker_text(cell)).lower() not in {"0", *grid.MISSING}
    ]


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


def _in_seconds(times: np.ndarray) -> np.ndarray:
    """Times that would mean under 20 Hz are milliseconds."""
    if len(times) < 2 or times[-1] <= times[0]:
        raise BadInput("its times do not rise; sort it by time, or remove that column")
    steps = np.diff(times)
    is_slow = np.minimum(steps, 20 * np.median(steps[steps > 0])).mean() > 0.05
    return times / 1000 if is_slow else times
