"""Which maps are replicates, and which conditions are compared."""

import re
from collections.abc import Sequence
from itertools import pairwise

from hexad.errors import BadInput
from hexad.files import unzipped
from hexad_hic.formats.files import SUFFIXES

REPLICATE = re.compile(r"(bio|tech)?rep(licate)?[ ._-]?\d+|(?<![a-z\d])[bt]?r\d(?![a-z\d])", re.I)


def conditions(names: Sequence[str], given: Sequence[str] | None) -> dict[str, list[int]]:
    """Return the indices of each condition's maps, in the order in which they first come."""
    if given and (len(given) != len(names) or not all(given)):
        problem = (
            f"option conditions: there are {len(names)} maps but {sum(map(bool, given))} names"
        )
        raise BadInput(f"{problem}; give one for each, in this order: {', '.join(names)}")
    groups: dict[str, list[int]] = {}
    for index, label in enumerate(given or _from_names(names)):
        groups.setdefault(label, []).append(index)
    if len(groups) < 2:
        raise BadInput("option conditions: all the maps are of one; a comparison needs two or more")
    return groups


def _from_names(names: Sequence[str]) -> list[str]:
    stems = list(map(_stem, names))
    if len(set(stems)) < len(stems):
        return [f"{stem} ({number})" for number, stem in enumerate(stems, 1)]
    bare = [re.sub(r"([ ./_-])[ ./_-]+", r"\1", REPLICATE.sub("", x)).strip(" ./_-") for x in stems]
    # Replicates alone are compared with each other.
    return bare if len(set(bare)) > 1 and all(bare) else stems


def _stem(name: str) -> str:
    suffix = unzipped(file := name.partition("::")[0]).suffix
    known = suffix[1:].lower() in (*SUFFIXES, "csv", "tsv", "xlsx")
    return file.rpartition(suffix)[0] + name[len(file) :] if known else name


def comparisons(names: Sequence[str], control: str | None) -> list[tuple[int, int]]:
    """Pair each condition with `control`; or else with the one before, and the last with the first.

    That last pair shows what changes too slowly for any one step.
    """
    if not control:
        return [*pairwise(range(len(names))), *[(0, len(names) - 1)] * (len(names) > 2)]
    folded = [name.casefold() for name in names]
    if (wanted := _stem(control.strip()).casefold()) not in folded:
        problem = f"option control: {control[:40]!r} is no condition"
        raise BadInput(f"{problem}; they are: {', '.join(names)}")
    first = names.index(control) if control in names else folded.index(wanted)
    return [(first, other) for other in range(len(names)) if other != first]
