"""Tensors of the Open Inference Protocol, in their binary and JSON forms."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from math import prod
from typing import Any

import numpy as np

from hexad.errors import BadInput, unknown
from hexad.io import wire

DTYPES = {
    "BOOL": np.dtype("?"),
    **{f"INT{bits}": np.dtype(f"<i{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": np.dtype(f"<u{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": np.dtype(f"<f{bits // 8}") for bits in (16, 32, 64)},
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


@dataclass(slots=True)
class Tensor:
    """A named array of one of the protocol's datatypes."""

    name: str
    datatype: str
    shape: list[int]
    data: Any  # flat: a list, an array or `Packed`. The elements of BYTES are bytes

    @classmethod
    def from_binary(cls, name: str, datatype: str, shape: list[int], raw: bytes) -> "Tensor":
        """The tensor whose binary form is `raw`. Numbers stay where they are, as an array."""
        if datatype == "BYTES":
            return cls(name, datatype, shape, wire.unpack(raw))
        dtype = _dtype(datatype)
        if len(raw) % dtype.itemsize:
            raise BadInput(f"tensor {name}: {len(raw)} bytes are no whole number of {datatype}")
        return cls(name, datatype, shape, np.frombuffer(raw, dtype))

    @classmethod
    def from_json(cls, name: str, datatype: str, shape: list[int], data: list[Any]) -> "Tensor":
        """The tensor whose elements are `data`, flat or nested."""
        while data and type(data[0]) is list:
            data = list(chain.from_iterable(x if type(x) is list else [x] for x in data))
        if datatype == "BYTES":
            data = [x.encode() if type(x) is str else x for x in data]
        return cls(name, datatype, shape, data)

    def binary(self) -> bytes:
        """Its elements in the protocol's binary form."""
        if isinstance(self.data, Packed):
            return bytes(self.data.raw)
        if self.datatype == "BYTES":
            return wire.pack(self.data)
        return np.array(self.data, DTYPES[self.datatype]).tobytes()

    def json(self) -> list[Any]:
        """Its elements as JSON has them."""
        try:
            return [*map(bytes.decode, self.data)] if self.datatype == "BYTES" else self.data
        except UnicodeDecodeError:
            raise BadInput(f"{self.name} is not text; ask for it with binary_data") from None

    def rows(self) -> Any:
        """One value for each record: an element, or an array where the shape has more axes."""
        if self.datatype != "BYTES":
            _dtype(self.datatype)
        rows, shape = self.data, self.shape
        if not 0 < len(shape) <= 8 or min(shape) < 1 or prod(shape) != len(rows):
            found = f"{len(rows)} elements and the shape {shape}"
            raise BadInput(f"tensor {self.name} has {found}; its first axis must count the records")
        if isinstance(rows, np.ndarray):
            return rows.tolist() if len(rows) == shape[0] else rows.reshape(shape)
        for size in shape[:0:-1] if len(rows) > shape[0] else ():
            rows = [rows[at : at + size] for at in range(0, len(rows), size)]
        return rows


def _dtype(datatype: str) -> np.dtype[Any]:
    if datatype not in DTYPES:
        raise BadInput(unknown("datatype", datatype, [*DTYPES, "BYTES"]))
    return DTYPES[datatype]
