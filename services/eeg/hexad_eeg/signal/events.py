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


def key(mark: str | None) -> str:
    """BrainVision writes the stimulus 1 as `Stimulus/S  1`."""
    return re.sub(r"\s+|^stimulus/|(?<=\d)\.0$", "", (mark or "").strip().lower())


def parse_rules(text: str) -> list[Rule]:
    """`T1:left,T2:right`, or several of those, each after `PATTERN,PATTERN=` and before `;`."""
    rules = []
    for part in filter(str.strip, text.split(";")):
        files, _, pairs = part.rpartition("=")
        named = [pair.rpartition(":") for pair in pairs.split(",") if pair.strip()]
        labels = {key(mark or label): label.strip() for mark, _, label in named}
        if not labels or not all(labels.values()):
            raise ValueError(
                "write it as T1:left,T2:right, or *R04*=T1:left,T2:right;*R06*=T1:fists"
            )
        rules.append(([x.strip().lower() for x in files.split(",") if x.strip()], labels))
    return rules


def counted(words: Sequence[str | None]) -> str:
    return name_list([f"{word} ({count:,})" for word, count in Counter(words).most_common()])


def trials(recording: Recording, rules: str | None, model: EegConfig | None = None) -> list[Event]:
    """With their labels where there are any. A `model` knows the marks that it learned from."""
    events, name = recording.events, recording.name.lower()
    marks = {key(event.mark) for event in events}
    run = PHYSIONET.search(name) if marks <= {"t0", "t1", "t2"} else None
    number = int(run[1] or run[2]) if run else 0
    if number:  # runs 3 and 4 are of each fist, executed and imagined; 5 and 6 of fists or feet
        events = [event._replace(imagined=number % 2 == 0) for event in events]
    if rules:
        fitting = (
            x for files, x in parse_rules(rules) if not files or any(_names(name, y) for y in files)
        )
        if (labels := next(fitting, None)) is None:
            raise BadInput(
                "no rule of the option labels is for this file; add one, or leave it out"
            )
    elif recording.room or any(event.label for event in events):
        return [event._replace(label=event.label or event.mark) for event in events]
    elif number and marks != {"t0"}:
        labels = HANDS if (number - 3) % 4 < 2 else LIMBS
    else:
        labels = {key(x.mark): (x.mark or "").strip() for x in events[::-1] if key(x.mark) != "t0"}
        if not labels:
            return []
        # A model needs only the cues. Marks that it never saw will do if they are plainly those.
        often = min(Counter(key(x.mark) for x in events if key(x.mark) in labels).values()) >= 4
        known = {*model.marks, *map(key, model.labels)} if model else set(labels)
        if labels.keys() & known or not (often and model and len(labels) <= len(model.labels)):
            labels = {mark: label for mark, label in labels.items() if mark in known}
    if not (
        found := [
            x._replace(label=labels[key(x.mark)] or None) for x in events if key(x.mark) in labels
        ]
    ):
        raise BadInput(
            f"none of its events is a trial; they are: {counted([x.mark for x in events])}. "
            "Say which are, with --set labels=MARK:LABEL,... (or slide a window, with step=1)"
        )
    return found


def _names(name: str, pattern: str) -> bool:
    return fnmatch(name, pattern) or pattern in name
