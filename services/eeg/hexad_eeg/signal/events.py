"""Which events are trials, and what each is called."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatch

from hexad.errors import BadInput
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.signal.channels import name_list
from hexad_eeg.signal.recording import Event, Recording

Rule = tuple[list[str], dict[str, str]]  # patterns of file names, and a label for each mark
PHYSIONET = re.compile(r"s\d{3}r(\d\d)|task-motion_run-(\d+)", re.I)
HANDS, LIMBS = {"t1": "left", "t2": "right"}, {"t1": "fists", "t2": "feet"}


def marker_key(marker: str | None) -> str:
    """Normalise a marker for comparison; BrainVision writes the stimulus 1 as `Stimulus/S  1`."""
    return re.sub(r"\s+|^stimulus/|(?<=\d)\.0$", "", (marker or "").strip().lower())


def parse_rules(text: str) -> list[Rule]:
    """`T1:left,T2:right`, or several of those, each after `PATTERN,PATTERN=` and before `;`."""
    rules = []
    for part in filter(str.strip, text.split(";")):
        files, _, pairs = part.rpartition("=")
        named = [pair.rpartition(":") for pair in pairs.split(",") if pair.strip()]
        labels = {marker_key(marker or label): label.strip() for marker, _, label in named}
        if not labels or not all(labels.values()):
            raise ValueError(
                "write it as T1:left,T2:right, or *R04*=T1:left,T2:right;*R06*=T1:fists"
            )
        rules.append(([x.strip().lower() for x in files.split(",") if x.strip()], labels))
    return rules


def format_counts(words: Sequence[str | None]) -> str:
    """Format how often each word occurs, as in "left (8), right (7)"."""
    return name_list([f"{word} ({count:,})" for word, count in Counter(words).most_common()])


def select_trials(
    recording: Recording, rules: str | None, model: EegConfig | None = None
) -> list[Event]:
    """Return the events that are trials, labelled where possible.

    `rules` is the option `labels`. Without it, a `model` selects the markers that it was trained
    on.
    """
    events, name = recording.events, recording.name.lower()
    markers = {marker_key(event.marker) for event in events}
    run = PHYSIONET.search(name) if markers <= {"t0", "t1", "t2"} else None
    number = int(run[1] or run[2]) if run else 0
    if number:  # runs 3 and 4 are of each fist, executed and imagined; 5 and 6 of fists or feet
        events = [event._replace(imagined=number % 2 == 0) for event in events]
    if rules:
        matching = (
            x
            for files, x in parse_rules(rules)
            if not files or any(_name_matches(name, y) for y in files)
        )
        if (labels := next(matching, None)) is None:
            raise BadInput(
                "no rule of the option labels is for this file; add one, or leave it out"
            )
    elif recording.epoch_span or any(event.label for event in events):
        return [event._replace(label=event.label or event.marker) for event in events]
    elif number and markers != {"t0"}:
        labels = HANDS if (number - 3) % 4 < 2 else LIMBS
    else:
        labels = {
            marker_key(x.marker): (x.marker or "").strip()
            for x in events[::-1]
            if marker_key(x.marker) != "t0"
        }
        if not labels:
            return []
        # Unknown markers are accepted as cues if they recur and are no more than its classes.
        often = (
            min(
                Counter(
                    marker_key(x.marker) for x in events if marker_key(x.marker) in labels
                ).values()
            )
            >= 4
        )
        known = {*model.marks, *map(marker_key, model.labels)} if model else set(labels)
        if labels.keys() & known or not (often and model and len(labels) <= len(model.labels)):
            labels = {marker: label for marker, label in labels.items() if marker in known}
    if not (
        found := [
            x._replace(label=labels[marker_key(x.marker)] or None)
            for x in events
            if marker_key(x.marker) in labels
        ]
    ):
        raise BadInput(
            f"none of its events is a trial; "
            f"they are: {format_counts([x.marker for x in events])}. "
            "Say which are, with --set labels=MARK:LABEL,... (or slide a window, with step=1)"
        )
    return found


def _name_matches(name: str, pattern: str) -> bool:
    return fnmatch(name, pattern) or pattern in name
