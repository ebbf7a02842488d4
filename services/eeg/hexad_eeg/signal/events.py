"""Which events are trials, and what each is called."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatch

import numpy as np

from hexad.errors import BadInput
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.signal.channels import name_list
from hexad_eeg.signal.recording import Event, Recording

Rule = tuple[list[str], dict[str, str]]  # patterns of file names, and a label for each mark
PHYSIONET = re.compile(r"s\d{3}r(\d\d)|task-motion_run-(\d+)", re.I)
HANDS, LIMBS = {"t1": "left", "t2": "right"}, {"t1": "fists", "t2": "feet"}
# GDF's codes, which files keep when they are converted. 783 is a cue whose class is withheld.
TRIAL_START, REJECTED_TRIAL = "768", "1023"
GDF_CUES = {"769": "left", "770": "right", "771": "feet", "772": "tongue", "783": ""}
BOUNDARY = re.compile(r"boundary|(bad|edge)[ _]boundary|new segment", re.I)
TRIGGER = re.compile(r"(STI|STIM|STATUS|TRIG|TRIGGERS?|MARKERS?|STIMMARKERS|EVENTS?)_?\d*")
BARE_CUE = re.compile(r"[st]?[1-9]\d?|cue|stim(ulus)?|trial")
MIN_RECURRENCE = 4  # of a marker that nobody has said is a cue
FAR_OUTSIDE = 60  # seconds; a cue must be this far outside the signal, or its length if longer


def marker_text(value: object) -> str:
    """Return a marker's text; the number 1.0 is 1."""
    return re.sub(r"^(-?\d+)\.0*$", r"\1", str(value).strip())


def is_bad(marker: str | None) -> bool:
    """Whether a marker says, as in MNE, that its stretch is to be left out."""
    return (marker or "").strip().lower().startswith("bad")


def merged(first: list[Event], second: list[Event]) -> list[Event]:
    """Join the events of two sources, such as annotations and a stimulus channel.

    Those of the source that does not hold the trials are `incidental`; a mere repeat is dropped.
    """
    cues = [event for event in first if not is_bad(event.marker)]
    if not (cues and second):
        return sorted(first + second, key=lambda event: event.onset)
    onsets, others = np.sort([x.onset for x in cues]), np.array([x.onset for x in second])
    near = np.searchsorted(onsets, others + 0.02) > np.searchsorted(onsets, others - 0.02)
    if near.mean() > 0.5:
        second = [x._replace(incidental=True) for x, y in zip(second, near, strict=True) if not y]
    elif _recurrence(cues) >= _recurrence(second):
        second = [event._replace(incidental=True) for event in second]
    else:
        first = [event._replace(incidental=True) for event in first]
    return sorted(first + second, key=lambda event: event.onset)


def _recurrence(events: Sequence[Event]) -> tuple[int, bool]:
    """Trials have two markers or more that recur, where notes have one at most."""
    counts = Counter(event.marker for event in events).values()
    recurring = sum(count >= MIN_RECURRENCE for count in counts)
    return min(recurring, 2), recurring > 1 or max(counts) > 1


def apply_rejections(recording: Recording) -> None:
    """Turn `BAD` events into bad segments, and mark the trials that they or GDF's 1023 reject."""
    bad = [x for x in recording.events if is_bad(x.marker) or BOUNDARY.match(x.marker or "")]
    recording.bad_segments = [
        *recording.bad_segments,
        *((x.onset, x.onset + x.duration) for x in bad),
    ]
    left_out = set(bad)
    events = [event for event in recording.events if event not in left_out]
    at_cue = {round(event.onset, 2) for event in bad if is_bad(event.marker)}
    rejected = np.array([round(event.onset, 2) in at_cue for event in events], bool)
    markers, onsets = (
        np.array([x.marker or "" for x in events]),
        np.array([x.onset for x in events]),
    )
    if recording.name.lower().endswith(".gdf") or set(markers) & {TRIAL_START, *GDF_CUES}:
        starts = np.r_[-np.inf, onsets[markers == TRIAL_START], np.inf]
        cues = np.append(onsets[~np.isin(markers, [TRIAL_START, REJECTED_TRIAL])], np.inf)
        for onset in onsets[markers == REJECTED_TRIAL]:
            at = np.searchsorted(starts, onset + 0.01) - 1
            # Without the trials' starts, it goes with the cue that it precedes.
            first, last = onset, cues[np.searchsorted(cues, onset - 0.01)] + 0.02
            if at:
                first, last = starts[at : at + 2]
            rejected |= (onsets >= first - 0.01) & (onsets < last - 0.01)
        keep = markers != REJECTED_TRIAL
    else:
        keep = np.ones(len(events), bool)
    recording.events = [
        event._replace(rejected=True) if out else event
        for event, out, kept in zip(events, rejected, keep, strict=True)
        if kept
    ]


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
    counts = Counter(words).most_common()
    return name_list([f"{str(word)[:100]} ({count:,})" for word, count in counts], longest=120)


def select_trials(
    recording: Recording, rules: str | None, model: EegConfig | None = None
) -> list[Event]:
    """Return the events that are trials, labelled where possible.

    `rules` is the option `labels`. Without it, a `model` selects the markers that it was trained
    on.
    """
    found = _select(recording, rules, model)
    slack = max(FAR_OUTSIDE, recording.duration)
    if far := [x for x in found if not -slack <= x.onset <= recording.duration + slack]:
        raise BadInput(
            f"a cue is at {far[0].onset:,.1f} s, but the signal lasts {recording.duration:,.1f} s; "
            "give onsets in seconds from its first sample"
        )
    return found


def ignored_markers(recording: Recording, trials: Sequence[Event]) -> set[str]:
    """Return the markers of the events that are not among `trials`, but for PhysioNet's rest."""
    taken = {(trial.onset, name) for trial in trials for name in (trial.marker, trial.label)}
    return {
        str(x.marker)
        for x in recording.events
        if taken.isdisjoint([(x.onset, x.marker), (x.onset, x.label or "")])
    } - {"T0"}


def rule_for(name: str, rules: str) -> dict[str, str]:
    """Return the label of each marker in the file `name`, by the option `labels`."""
    for files, labels in parse_rules(rules):
        if not files or any(_name_matches(name.lower(), pattern) for pattern in files):
            return labels
    raise BadInput("no rule of the option labels is for this file; add one, or leave it out")


def known_markers(model: EegConfig) -> set[str]:
    """Return the markers that a model was trained on, and its labels."""
    return {*model.marks, *map(marker_key, model.labels)}


def _select(recording: Recording, rules: str | None, model: EegConfig | None) -> list[Event]:
    events, name = recording.events, recording.name.lower()
    known = known_markers(model) if model else set()
    if not rules and not any(marker_key(x.marker) in known for x in events if x.incidental):
        events = [event for event in events if not event.incidental]
    markers = {marker_key(event.marker) for event in events}
    run = PHYSIONET.search(name) if markers <= {"t0", "t1", "t2"} else None
    number = int(run[1] or run[2]) if run else 0
    if number:  # runs 3 and 4 are of each fist, executed and imagined; 5 and 6 of fists or feet
        events = [event._replace(imagined=number % 2 == 0) for event in events]
    if rules:
        labels = rule_for(name, rules)
        # Where the file has a name for a code, as BNCI's have, either will do.
        events = [
            x._replace(marker=x.label) if marker_key(x.label) in labels else x for x in events
        ]
    elif recording.epoch_span or any(event.label for event in events):
        return [event._replace(label=event.label or event.marker) for event in events]
    elif number and markers != {"t0"}:
        labels = HANDS if (number - 3) % 4 < 2 else LIMBS
    elif (
        markers & GDF_CUES.keys()
        and (model or TRIAL_START in markers)
        and not (model and GDF_CUES.keys() & model.labels)
    ):
        labels = GDF_CUES
    else:
        labels = {
            marker_key(x.marker): (x.marker or "").strip()
            for x in events[::-1]
            if marker_key(x.marker) != "t0"
        }
        if not labels:
            return []
        # Unknown markers are accepted as cues if they recur and are no more than its classes.
        counts = Counter(marker_key(x.marker) for x in events if marker_key(x.marker) in labels)
        recurring = {marker for marker, count in counts.items() if count >= MIN_RECURRENCE}
        if model and (labels.keys() & known or len(recurring) > len(model.labels)):
            labels = {marker: label for marker, label in labels.items() if marker in known}
        elif model or len(recurring) > 1:  # a note that is made once is no class
            rare = 2 if len(recurring) > 1 and model else 1 if recurring else len(events)
            labels = {marker: x for marker, x in labels.items() if counts[marker] > rare}
            labels = labels if not model or len(labels) <= len(model.labels) else {}
    if not (
        found := [
            x._replace(label=labels[marker_key(x.marker)] or None)
            for x in events
            if marker_key(x.marker) in labels
        ]
    ):
        raise BadInput(
            f"none of its events is a trial; "
            f"they are: {format_counts([x.marker for x in recording.events])}. "
            "Say which are, with --set labels=MARK:LABEL,... (or slide a window, with step=1)"
        )
    return found


class MarkerFilter:
    """Picks the trials from a live stream of markers, as `select_trials` does from a file's."""

    def __init__(self, rules: str | None, model: EegConfig) -> None:
        self._rules = rule_for("", rules) if rules else None
        self._known, self._classes = known_markers(model), len(model.labels)
        self._codes = {} if GDF_CUES.keys() & model.labels else GDF_CUES
        self._unknown, self._has_known = set[str](), False

    def select(self, events: Sequence[Event]) -> tuple[list[Event], set[str]]:
        """Return the events that are trials, and the markers of the others."""
        labelled = [(event, self._label(event)) for event in events]
        trials = [x._replace(label=label or None) for x, label in labelled if label is not None]
        return trials, {x.marker or "cue" for x, label in labelled if label is None} - {"T0"}

    def _label(self, event: Event) -> str | None:
        key = marker_key(event.marker)
        if self._rules is not None and key:
            return self._rules.get(key)
        if event.label:
            return event.label
        if key in self._known or key in self._codes or key == TRIAL_START:
            self._has_known = True
            return self._codes.get(key, None if key == TRIAL_START else event.marker)
        if self._has_known or not BARE_CUE.fullmatch(key):
            return None
        self._unknown.add(key)
        if len(self._unknown) > self._classes:
            raise BadInput(
                f"the markers {name_list(sorted(self._unknown))} cannot all be the model's "
                "classes; say which are trials, with --set labels=MARK:LABEL,..."
            )
        return event.marker


def _name_matches(name: str, pattern: str) -> bool:
    return fnmatch(name, pattern) or pattern in name
