"""Which of a recording's annotations are seizures. Most notes that have the word are not."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from hexad.errors import BadInput
from hexad_eeg.signal.events import marker_key, rule_for
from hexad_eeg.signal.recording import Event, Recording

Role = Literal["seizure", "start", "end"]
SEIZURE = re.compile(r"seizures?|seiz|sz|ictal|(fn|gn|sp|cp|ab|tn|cn|tc|at|my)sz")  # and TUH's
EDGES: dict[str, Role] = {
    **dict.fromkeys(["start", "starts", "started", "onset", "begin", "begins", "on"], "start"),
    **dict.fromkeys(["end", "ends", "ended", "offset", "stop", "stops", "over", "off"], "end"),
}
# All that may stand beside the word: its number, its type and where it is.
QUALIFIER = re.compile(
    r"\d+|n|nr|of|the|to|event|activity|eeg|clinical|subclinical|electrographic|electrical|electric"
    r"|epileptic|focal|generali[sz]ed|partial|simple|complex|absence|tonic|clonic|myoclonic|atonic"
    r"|gtc|bilateral|motor|aware|impaired|awareness|left|right|temporal|frontal|parietal|occipital"
)
MENTION = re.compile(r"seiz|\bsz|ictal", re.I)
SAME_SEIZURE = 120  # seconds between two starts, such as the clinical and the electrographic


class Mark(NamedTuple):
    """An annotation that is taken as a seizure, or as its start or end."""

    onset: float
    duration: float
    role: Role
    text: str
    file: str = ""


def _role(text: str) -> Role | None:
    if re.fullmatch(r"sz(_[a-z\d]+)+", text := text.strip().lower()) and not (
        set(text.split("_")) & EDGES.keys()
    ):
        return "seizure"  # SzCORE's types, such as sz_foc_a
    words = re.findall(
        r"[^\W\d_]+|\d+|\?", re.sub(r"^comment/|^(seizure|sz)(?=[^s])", r"\1 ", text)
    )
    others = [
        x for x in words if not (SEIZURE.fullmatch(x) or x in EDGES or QUALIFIER.fullmatch(x))
    ]
    if others or not any(map(SEIZURE.fullmatch, words)):
        return None
    roles = {EDGES[word] for word in words if word in EDGES}
    return None if len(roles) > 1 else next(iter(roles), "seizure")


def _stated_role(event: Event, labels: dict[str, str]) -> Role | None:
    if (label := labels.get(marker_key(event.marker))) is None:
        return None
    if role := EDGES.get(label.lower()) or _role(label):
        return role
    if marker_key(label) != marker_key(event.marker):
        raise BadInput(f"option labels: {label} is not one of seizure, start and end")
    return "seizure"


def seizure_marks(recording: Recording, rules: str | None) -> tuple[list[Mark], list[str]]:
    """Return the annotations that are seizures, and the others that mention one.

    `rules` is the option `labels`; if it is given, it alone decides.
    """
    labels = rule_for(recording.name, rules) if rules else None
    marks, passed_over = [], []
    for event in recording.events:
        text = event.marker or ""
        if role := _role(text) if labels is None else _stated_role(event, labels):
            marks.append(Mark(event.onset, event.duration, role, text))
        elif MENTION.search(text):
            passed_over.append(text)
    return marks, passed_over


def paired(marks: Iterable[Mark]) -> tuple[list[tuple[float, float]], list[Mark]]:
    """Return the seizures as (onset, end), and the ends that have no start."""
    spans, stray = list[tuple[float, float]](), []
    is_open = False
    for mark in sorted(marks, key=lambda mark: (mark.onset, mark.role == "end")):
        is_near = bool(spans) and mark.onset <= max(spans[-1][0] + SAME_SEIZURE, spans[-1][1])
        if mark.role == "end":
            if is_open or (spans and mark.onset <= spans[-1][1] + SAME_SEIZURE):
                spans[-1] = spans[-1][0], max(spans[-1][1], mark.onset)
            else:
                stray.append(mark)
            is_open = False
        elif is_near and (is_open or mark.onset <= spans[-1][1]):
            spans[-1] = spans[-1][0], max(spans[-1][1], mark.onset + mark.duration)
        else:
            spans.append((mark.onset, mark.onset + mark.duration))
            is_open = True
    return spans, stray


def describe(spans: Sequence[tuple[float, float]]) -> str:
    """Say how many seizures there are, and when."""
    times = ", ".join(f"{a:,.0f} to {b:,.0f} s" if b > a else f"{a:,.0f} s" for a, b in spans[:20])
    count = f"{len(spans)} seizure{'s' * (len(spans) != 1)}"
    return f"{count} ({times}{', ...' * (len(spans) > 20)})" if spans else count
