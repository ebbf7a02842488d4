"""The option `speakers`, which gives names to labels such as SPEAKER_01."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from hexad.errors import BadInput, unknown
from hexad_summarize.text.transcript import LONGEST_NAME, Utterance, tidy

EXAMPLE = "SPEAKER_00=Ana Ruiz, SPEAKER_01=Ben"
# A comma parts two pairs only where a label follows, so a name may be "Ruiz, Ana".
_BETWEEN_PAIRS = re.compile(r"[;\n]|,(?=[^,;=\n]*=)")


def _pairs(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    pairs = [x.split("=") for x in _BETWEEN_PAIRS.split(value.strip(", ")) if x.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"write a label and a name for each speaker, as in {EXAMPLE}")
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a label is given twice; give each one name")
    return dict(pairs)


def _checked(given: dict[str, str]) -> dict[str, str]:
    names = {_plain(label): _plain(name) for label, name in given.items()}
    if len(set(map(str.casefold, names))) < len(given):
        raise ValueError("a label is given twice; give each one name")
    if not all(label and 0 < len(name) <= LONGEST_NAME for label, name in names.items()):
        raise ValueError(f"each label needs a name of up to {LONGEST_NAME} characters: {EXAMPLE}")
    return names


def _plain(text: str) -> str:
    return " ".join(tidy(text).split())


SpeakerNames = Annotated[dict[str, str], BeforeValidator(_pairs), AfterValidator(_checked)]


def renamed(utterances: Sequence[Utterance], names: Mapping[str, str] | None) -> list[Utterance]:
    """Copies of the utterances with names in place of labels, which may be in any case.

    Raises `BadInput` for a label that nobody in the meeting has.
    """
    if not names:
        return list(utterances)
    labels = {each.speaker for each in utterances if each.speaker}
    present = set(map(str.casefold, labels))
    for label in names:
        if label.casefold() not in present:
            raise BadInput(f"option speakers: {unknown('label', label, labels)}")
    by_label = {label.casefold(): name for label, name in names.items()}
    return [
        x.model_copy(update={"speaker": by_label.get((x.speaker or "").casefold(), x.speaker)})
        for x in utterances
    ]
