"""Tables that go with a recording: its events, and BIDS' list of its channels."""

import math
from collections.abc import Sequence

from hexad.errors import BadInput
from hexad.files import Source
from hexad.io.tables import Row, column_name, no_column, read_table
from hexad_eeg.formats.choices import Choices
from hexad_eeg.signal.channels import canonical_name
from hexad_eeg.signal.events import is_bad, marker_key
from hexad_eeg.signal.recording import Event

ONSET_COLUMNS = ("onset", "onset_s")
LABEL_COLUMNS = (
    "trial_type",
    "label",
    "description",
    "event",
    "eventtype",
    "event_type",
    "type",
    "marker",
    "value",
)


def _label_columns(source: Source, rows: Sequence[Row], choices: Choices) -> list[str]:
    """The columns that hold a row's marker, in the order in which they are tried."""
    header = list(rows[0].cells)
    if choices.marker:
        if (name := column_name(choices.marker)) not in header:
            raise no_column(source, [name], header, "correct the option marker")
        return [name]
    if not (columns := [name for name in LABEL_COLUMNS if name in header]):
        hint = "name yours with --set marker=COLUMN"
        raise no_column(source, LABEL_COLUMNS[:2], header, hint)
    values = {
        name: [marker_key(str(x.cells[name])) for x in rows if x.cells[name] not in (None, "n/a")]
        for name in columns
    }
    if choices.wanted:
        return sorted(columns, key=lambda name: -len({*values[name]} & {*choices.wanted}))

    def has_classes(name: str) -> bool:
        """A trial_type of `stimulus` throughout, or in turn with `response`, tells none apart."""
        kinds = [x for x in values[name] if not is_bad(x)]
        return len({*kinds}) > 1 and "stimulus" not in kinds

    # A column of as many values as rows numbers the trials.
    classes = [x for x in columns[1:] if has_classes(x) and 2 * len({*values[x]}) <= len(rows)]
    return columns if has_classes(columns[0]) else [*classes[:1], *columns]


def read_events(source: Source, choices: Choices) -> list[Event]:
    """Read a BIDS-style events table, sorted by onset in seconds."""
    hint = "an events table needs onset, in seconds, and a label"
    if not (rows := list(read_table(source, ONSET_COLUMNS, hint))):
        raise BadInput(f"{source.name} lists no events; fill it in, or leave it out")
    columns, events = _label_columns(source, rows, choices), []
    for row in rows:
        cells = {name: str(cell) for name, cell in row.cells.items() if cell not in (None, "n/a")}
        try:
            given = (
                next((cells[x] for x in ONSET_COLUMNS if x in cells), ""),
                cells.get("duration", "0"),
            )
            onset, duration = (float(x.replace(",", ".")) for x in given)
        except ValueError:
            onset = duration = math.nan
        if row.problem or not abs(onset) + abs(duration) < 1e10:
            problem = row.problem or "give its onset and duration in seconds"
            raise BadInput(f"{source.name}, row {row.number}: {problem}")
        markers = [cells[x] for x in LABEL_COLUMNS if is_bad(cells.get(x))]
        markers += [cells[x] for x in columns if x in cells]
        rejected = is_bad(cells.get("status"))
        events.append(Event(onset, next(iter(markers), None), duration, rejected=rejected))
    return sorted(events, key=lambda event: event.onset)


def bad_channels(source: Source) -> frozenset[str]:
    """Return the channels whose status is bad in a BIDS channels table."""
    rows = (row.cells for row in read_table(source, ["name"]))
    return frozenset(
        canonical_name(str(x["name"])) for x in rows if str(x.get("status")).lower() == "bad"
    )
