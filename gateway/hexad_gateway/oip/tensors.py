"""Tensors of the Open Inference Protocol, and their binary form."""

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


@dataclass
class Tensor:
    name: str
    datatype: str
    shape: list[int]
    data: list[Any]  # flat; the elements of BYTES are bytes

    @classmethod
    def from_binary(cls, name: str, datatype: str, shape: list[int], raw: bytes) -> "Tensor":
        if datatype == "BYTES":
            return cls(name, datatype, shape, wire.unpack(raw))
        dtype = np.dtype(_dtype(datatype))
        if len(raw) % dtype.itemsize:
            raise BadInput(f"tensor {name}: {len(raw)} bytes are no whole number of {datatype}")
        return cls(name, datatype, shape, np.frombuffer(raw, dtype).tolist())

    def binary(self) -> bytes:
        if self.datatype == "BYTES":
            return wire.pack(self.data)
        return np.array(self.data, DTYPES[self.datatype]).tobytes()

    def rows(self) -> list[Any]:
        """One value for each record: an element, or nested lists where the shape has more axes."""
        if self.datatype != "BYTES":
            _dtype(self.datatype)
        if (
            not 0 < len(self.shape) <= 8
            or min(self.shape) < 1
            or prod(self.shape) != len(self.data)
        ):
            found = f"{len(self.data)} elements and the shape {self.shape}"
            raise BadInput(f"tensor {self.name} has {found}; its first axis must count the records")
        rows = self.data
        for size in reversed(self.shape[1:] if prod(self.shape[1:]) > 1 else []):
            rows = [rows[at : at + size] for at in range(0, len(rows), size)]
        return rows


def _dtype(datatype: str) -> str:
    if datatype not in DTYPES:
        raise BadInput(unknown("datatype", datatype, [*DTYPES, "BYTES"]))
    return DTYPES[datatype]
