"""Relation labels such as Cause_NS, and the plain names that users give them."""

import re
from collections.abc import Sequence

from hexad.errors import BadInput, unknown

# Treebanks file results under Cause_NS. They are a class of their own here, so that asking for a
# cause gives a cause.
RESULT = "Cause_NS/result"
SAME_UNIT = "Same-Unit_NN"  # joins the halves of an interrupted unit, in trees only
NONE = "none"
LABEL = re.compile(r"[^\s/]+_(NN|NS|SN)")
_ALIASES = {
    "result": RESULT,
    "manner": "Manner-Means_NS",
    "means": "Manner-Means_NS",
    "purpose": "Enablement_NS",
    "concession": "Contrast_NS",
    "sequence": "Temporal_NN",
    "restatement": "Summary_NS",
}
_WORDS = {  # by class, or else by its name without the nuclearity
    "Attribution": "an attribution",
    "Background": "background",
    "Cause": "a cause",
    RESULT: "a result",
    "Condition": "a condition",
    "Contrast": "a concession",
    "Contrast_NN": "a contrast",
    "Elaboration": "an elaboration",
    "Enablement": "a purpose",
    "Evaluation": "an evaluation",
    "Explanation": "an explanation",
    "Joint": "a list",
    "Manner-Means": "a manner or means",
    "Summary": "a restatement",
    "Temporal": "a sequence",
    "Textual-Organization": "a heading or signpost",
    "Topic-Comment": "a question or an aside",
}


def label_of(name: str) -> str:
    """The label that a class is reported as."""
    return name.partition("/")[0]


def plain_words(name: str) -> str:
    """A class in a word or two, such as "a cause"."""
    kind = label_of(name).rpartition("_")[0]
    return _WORDS.get(name) or _WORDS.get(kind) or kind.lower()


def in_words(name: str) -> str:
    """A class as a reader would say it, such as "a cause (Cause_NS)"."""
    return f"{plain_words(name)} ({label_of(name)})"


def in_a_sentence(label: str) -> str:
    """What a label says of a pair's two sides. The treebanks' causes include results."""
    if label.endswith("_NN"):
        return f"The two sides weigh the same, and form {plain_words(label)}"
    satellite, nucleus = ("second", "first") if label.endswith("_NS") else ("first", "second")
    words = "a cause or result" if label.startswith("Cause_") else plain_words(label)
    return f"The {satellite} side gives {words} for the {nucleus}"


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def resolve(name: str, classes: Sequence[str]) -> str | None:
    """The class that a user means, or None for no steering."""
    known = [known for known in classes if known != SAME_UNIT]
    by_key: dict[str, str | None] = {NONE: None}
    # A bare name makes the new text a satellite, but for the paper's Contrast_NN.
    for nuclearity in ("_SN", "_NN", "_NS"):
        by_key |= {_key(x.removesuffix(nuclearity)): x for x in known if x.endswith(nuclearity)}
    aliases = {k: x for k, x in (_ALIASES | {"contrast": "Contrast_NN"}).items() if x in known}
    by_key |= aliases | {_key(x): x for x in known}
    if _key(name) not in by_key:
        names = {*map(label_of, known), *aliases, NONE}
        raise BadInput(unknown("relation", name[:60], names))
    return by_key[_key(name)]
