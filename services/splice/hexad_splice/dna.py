"""Sequences as text and as arrays of base codes."""

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint8]
Ints = NDArray[np.int64]
Floats = NDArray[np.float32]

A, C, G, T, N = range(5)
LETTERS = b"ACGTUNRYSWKMBDHVXacgtunryswkmbdhvx"  # X is how some repeat maskers spell N
AMINO_ACIDS = set("EFILPQ*")  # those that are no nucleotide code
BLOCK = 1 << 20

_PLUS = bytes({"A": A, "C": C, "G": G, "T": T, "U": T}.get(chr(i).upper(), N) for i in range(256))
_MINUS = bytes(code if code == N else T - code for code in _PLUS)
_COMPLEMENT = str.maketrans("ACGTRYKMBDHV", "TGCAYRMKVHDB")


def checked(text: str) -> str:
    """The text without white space. Raises ValueError unless it is a nucleotide sequence."""
    if _first_stranger(text) is not None:
        text = "".join(text.split())
        if (at := _first_stranger(text)) is not None:
            found = f"{text[at]!r} at position {at + 1} is not a nucleotide"
            if text[at].upper() in AMINO_ACIDS:
                raise ValueError(f"{found}; if this is a protein, give its gene's genomic DNA")
            raise ValueError(f"{found}; remove it, or write N for an unknown base")
    if not text:
        raise ValueError("there are no bases; add them or remove the record")
    return text


def _first_stranger(text: str) -> int | None:
    # In blocks, so that a chromosome is never copied whole.
    for start in range(0, len(text), BLOCK):
        block = text[start : start + BLOCK].encode("ascii", "replace")
        if strangers := block.translate(None, LETTERS):
            return start + block.index(strangers[0])
    return None


def reverse_complement(text: str) -> str:
    """The other strand of bases in capitals, from its 5' end."""
    return text.translate(_COMPLEMENT)[::-1]


def encode(text: str, strand: str = "+", start: int = 0, end: int | None = None) -> Codes:
    """Codes of a stretch of one strand, counted from that strand's 5' end."""
    end = len(text) if end is None else min(end, len(text))
    if strand == "+":
        return np.frombuffer(text[start:end].encode().translate(_PLUS), np.uint8)
    stretch = text[len(text) - end : len(text) - start]
    return np.frombuffer(stretch.encode().translate(_MINUS), np.uint8)[::-1]


def decode(codes: Codes) -> str:
    return np.frombuffer(b"ACGTN", np.uint8)[codes].tobytes().decode()
