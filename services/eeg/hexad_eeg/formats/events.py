"""Tables that go with a recording: its events, and BIDS' list of its channels."""

import math

from hexad.errors import BadInput
from hexad.files import Source
from hexad.io.tables import read_table
from hexad_eeg.signal.channels import canonical_name
from hexad_eeg.signal.recording import Event

ONSET_COLUMNS = ("onset", "onset_s")
LABEL_COLUMNS = (
    "trial_type",
    "label",
    "description",
    "event",
    "eventtype",
    "type",
    "marker",
    "value",
)


def read_events(source: Source) -> list[Event]:
    """Read a BIDS-style events table, sorted by onset in seconds."""
    events = []
    for row in read_table(
        source, ONSET_COLUMNS, "an events table needs onset, in seconds, and a label"
    ):
        cells = {name: cell for name, cell in row.cells.items() if cell not in (None, "n/a")}
        place = f"{source.name}, row {row.number}"
        if not any(name in row.cells for name in LABEL_COLUMNS):
            raise BadInput(
                f"{source.name}: no column holds labels; name it one of {', '.join(LABEL_COLUMNS)}"
            )
        try:
            given = (
                next((cells[x] for x in ONSET_COLUMNS if x in cells), ""),
                cells.get("duration", 0),
            )
            onset, duration = (float(str(x).replace(",", ".")) for x in given)
        except ValueError:
            onset = duration = math.nan
        if row.problem or not abs(onset) + abs(duration) < 1e10:
            raise BadInput(f"{place}: {row.problem or 'give its onset and duration in seconds'}")
        events.append(
            Event(onset, next((str(cells[x]) for x in LABEL_COLUMNS if x in cells), None), duration)
        )
    if not events:
        raise BadInput(f"{source.name} lists no events; fill it in, or leave it out")
    return sorted(events, key=lambda event: event.onset)


def bad_channels(source: Source) -> frozenset[str]:
    """Return the channels whose status is bad in a BIDS channels table."""
    rows = (row.cells for row in read_table(source, ["name"]))
    return frozenset(
        canonical_name(str(x["name"])) for x in rows if str(x.get("status")).lower() == "bad"
    )
