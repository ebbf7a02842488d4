"""Whether a model was trained on the recordings, or on the people, that it is scored on."""

import re
from collections.abc import Collection, Sequence

from hexad.files import Source
from hexad.models.store import Bundle
from hexad_eeg.formats.people import person_in
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.signal.channels import name_list
from hexad_training.common.provenance import known_files


def person_key(name: str) -> str:
    """Normalise a person's name, so that P04 and p-4 are one."""
    return re.sub(r"[\W_]|(?<!\d)0+(?=\d)", "", name.lower())


def known_people(bundle: Bundle, people: Collection[str]) -> list[str]:
    """Return those of `people` who have the name of someone who trained the model."""
    trained = [*EegConfig.of(bundle).people, *(person_in(x.name) for x in bundle.manifest.data)]
    keys = set(map(person_key, trained)) - {""}
    return [name for name in dict.fromkeys(people) if person_key(name) in keys]


def describe(
    bundle: Bundle,
    sources: Sequence[Source],
    by_signal: Collection[str],
    people: Collection[str],
    what: str = "model",
) -> list[str]:
    """Return a sentence for each way in which the data had trained the model, if any.

    `by_signal` names the files whose signal it knows.
    """
    found = []
    if by_signal:
        names = name_list(list(by_signal), 5)
        found.append(
            f"{len(by_signal)} of these files trained the {what}, by their signal ({names})"
        )
    elif count := known_files(bundle, sources):
        found.append(f"{count} of these files trained the {what}")
    if same := known_people(bundle, people):
        found.append(
            f"{name_list(same, 8)} trained the {what}, going by the name, so this is no score "
            "for a new person"
        )
    return found


def split_words(overlaps: Sequence[str]) -> str:
    """Return a report's `split` for an evaluation with these overlaps."""
    return "; ".join(overlaps) or "no file trained the model, going by signals and people's names"
