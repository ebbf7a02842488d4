"""Tensors of the Open Inference Protocol, and their binary form."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from hexad.errors import BadInput, unknown
from hexad.io import wire

DTYPES = {
    "BOOL": "?",
    **{f"INT{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": f"<u{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
}


class Packed:
    """The elements of a BYTES tensor, gathered in its binary form: a list would take far more."""

    def __init__(self) -> None:
        self.raw = bytearray()

    def append(self, element: bytes) -> None:
        """Add an element."""
        self.raw += len(element).to_bytes(4, "little")
        self.raw += element

    def __iter__(self) -> Iterator[bytes]:
        return iter(wire.unpack(bytes(self.raw)))


@dataclass
class Tensor:
    """A named array of one of the protocol's datatypes."""

    name: str
    datatype: str
    shape: list[int]
    data: list[Any] | Packed  # flat; the elements of BYTES are bytes

    @classmethod
    def from_binary(cls, name: str, datatype: str, shape: list[int], raw: bytes) -> "Tensor":
        """The tensor whose binary form is `raw`."""
        if datatype == "BYTES":
            return cls(name, datatype, shape, wire.unpack(raw))
        dtype = np.dtype(_dtype(datatype))
        if len(raw) % dtype.itemsize:
            raise BadInput(f"tensor {name}: {len(raw)} bytes are no whole number of {datatype}")
        return cls(name, datatype, shape, np.frombuffer(raw, dtype).tolist())

    @property
    def size(self) -> int:
        """About how many bytes it has."""
        if isinstance(self.data, Packed):
            return len(self.data.raw)
        return sum(map(len, self.data)) if self.datatype == "BYTES" else 8 * len(self.data)

    def binary(self) -> bytes:
        """Its elements in the protocol's binary form."""
        if isinstance(self.data, Packed):
            return bytes(self.data.raw)
        if self.datatype == "BYTES":
            return wire.pack(self.data)
        return np.array(self.data, DTYPES[self.datatype]).tobytes()

    def rows(self) -> list[Any]:
        """One value for each record: an element, or nested lists where the shape has more axes."""
        if self.datatype != "BYTES":
            _dtype(self.datatype)
        rows = list(self.data)
        if not 0 < len(self.shape) <= 8 or min(self.shape) < 1 or prod(self.shape) != len(rows):
            found = f"{len(rows)} elements and the shape {self.shape}"
            raise BadInput(f"tensor {self.name} has {found}; its first axis must count the records")
        for size in reversed(self.shape[1:] if prod(self.shape[1:]) > 1 else []):
            rows = [rows[at : at + size] for at in range(0, len(rows), size)]
        return rows


def _dtype(datatype: str) -> str:
    if datatype not in DTYPES:
        raise BadInput(unknown("datatype", datatype, [*DTYPES, "BYTES"]))
    return DTYPES[datatype]
