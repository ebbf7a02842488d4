"""Parse a variant as people write it: HGVS, or its chromosome, position, REF and ALT."""

import re
from typing import NamedTuple

from hexad.errors import BadInput

LONGEST = 25_000  # characters: room for a REF and an ALT of the longest that is scored
FORMS = "13-32339-G-A, chr13:32339 G>A, chr13:g.32339G>A or NM_000059.4:c.7617+1G>A"

# What word processors and journals make of a minus sign, a > and a *.
_TYPESET = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | {"\u2192": ">", "\uff1e": ">", "\u2217": "*", "\u200b": None, "\ufeff": None}
)
_NUMBER = "[0-9]{1,12}"
_COORDINATES = re.compile(
    rf"(\S{{1,200}}?) ?[-:_ ] ?({_NUMBER}|[0-9]{{1,3}}(?:,[0-9]{{3}}){{1,3}}) ?[-:_]? ?"
    r"([ACGTN]+) ?(?:->|[-:_>/ ]) ?([ACGTN]+(?:,[ACGTN]+)*)",
    re.IGNORECASE | re.ASCII,
)
_PREFIX = re.compile(r"(.{1,200}?) ?[: ] ?([cgmn])\.(.+)", re.IGNORECASE | re.ASCII)
_PROTEIN = re.compile(r"[ ,;:(]\(?p\..*")  # ClinVar appends it
_POSITION = rf"(\*|-|)({_NUMBER})([-+]{_NUMBER})?"
_CHANGE = re.compile(
    rf"{_POSITION}(?:_{_POSITION})?(?:([ACGT]+)>([ACGTN]+)"
    rf"|(?:(DEL|DUP|INV)([ACGT]*|{_NUMBER}))?(?:INS([ACGTN]+))?)"
)


class Coordinates(NamedTuple):
    """A variant as a VCF has it."""

    chrom: str
    pos: int
    ref: str
    alt: str


class Position(NamedTuple):
    """`c.*12+3` has the base 12, the offset 3, and is after the stop codon. `c.-40` has -40."""

    base: int
    offset: int = 0
    after_stop: bool = False


class Hgvs(NamedTuple):
    """An HGVS description. Its bases are those of the sequence that it names."""

    names: tuple[str, ...]  # of sequences and genes: two in NM_000059.4(BRCA2)
    system: str  # of coordinates: c, n, g or m
    first: Position
    last: Position
    kind: str  # sub, del, dup, inv, ins or delins
    stated: str  # the bases from `first` to `last`, or their number, where it gives them
    inserted: str


def parse(text: str) -> Coordinates | Hgvs:
    """What `text` says, not yet held against a reference. Raises BadInput if it is neither form."""
    if len(text) > LONGEST:
        raise BadInput(f"a variant may have {LONGEST:,} characters; give one on each line")
    text = " ".join(text.translate(_TYPESET).split()).strip("\"'`,; ")
    if found := _PREFIX.fullmatch(text):
        names = tuple(re.findall(r"[^():\s]+", found[1]))
        return _hgvs(names, found[2].lower(), re.sub("[ :]", "", _PROTEIN.sub("", found[3])))
    if found := _COORDINATES.fullmatch(text):
        position = int(found[2].replace(",", ""))
        return Coordinates(found[1], position, found[3].upper(), found[4].upper())
    if re.match(r"[cgn]\.", text):
        raise BadInput(f"{text[:60]!r} needs its transcript or chromosome before it, as in {FORMS}")
    raise BadInput(f"{text[:60]!r} is not a variant in a known form; write it as {FORMS}")


def _hgvs(names: tuple[str, ...], system: str, change: str) -> Hgvs:
    found = _CHANGE.fullmatch(change.upper())
    ref, alt, verb, stated, inserted = found.groups("")[6:] if found else [""] * 5
    kind = "sub" if ref else verb.lower() + "ins" * bool(inserted)
    if not (found and names and kind in ("sub", "del", "dup", "inv", "ins", "delins")):
        raise BadInput(
            f"{system}.{change[:60]} is not a substitution, del, dup, ins, delins or inv with "
            "exact positions and its new bases spelt out; write one such change, as 76+1G>A, "
            "76_78del or 76_77insT"
        )
    first = _position(system, *found.groups("")[:3])
    last = _position(system, *found.groups("")[3:6]) if found[5] else first
    return Hgvs(names, system, first, last, kind, ref or stated, alt or inserted)


def _position(system: str, mark: str, base: str, offset: str) -> Position:
    written = f"{system}.{mark}{base}{offset}"
    if not int(base):
        raise BadInput(f"there is no {written}; positions count from 1")
    if (mark and system != "c") or (offset and system not in "cn"):
        raise BadInput(f"there is no {written}; UTR and intron positions need c. on a transcript")
    return Position(-int(base) if mark == "-" else int(base), int(offset or 0), mark == "*")
