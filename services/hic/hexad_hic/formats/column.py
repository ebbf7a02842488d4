"""Read a cooler's pixel columns on several cores.

Unpacking them is half the time of calling domains, and h5py does it under a global lock. ISA-L
is faster and holds none, so it unpacks the layout that cooler writes, shuffled and deflated.
"""

from typing import Any

import numpy as np
from isal import isal_zlib


def is_shuffled_gzip(column: Any) -> bool:
    """Whether an HDF5 dataset has exactly cooler's default filters, shuffle and gzip."""
    shuffled = column.compression == "gzip" and column.shuffle
    return bool(shuffled and column.id.get_create_plist().get_nfilters() == 2)


def read_column(column: Any, start: int, stop: int) -> np.ndarray:
    """Return `column[start:stop]`, decompressed without h5py's lock where the filters allow."""
    if not is_shuffled_gzip(column) or start >= stop:
        return column[start:stop]
    (length,), size = column.chunks, column.dtype.itemsize
    chunk_starts = range(start - start % length, stop, length)
    stored = [column.id.read_direct_chunk((place,)) for place in chunk_starts]
    if any(skipped for skipped, _ in stored):  # a filter was left out for some chunk
        return column[start:stop]
    try:
        whole = [isal_zlib.decompressobj().decompress(x, length * size) for _, x in stored]
    except isal_zlib.error as error:  # type: ignore[misc]
        raise OSError(error) from None  # as h5py would
    planes = np.frombuffer(b"".join(whole), np.uint8).reshape(len(chunk_starts), size, length)
    values = np.zeros((len(chunk_starts), length, size), np.uint8)
    for byte in np.flatnonzero(planes.max((0, 2))):  # the high bytes are mostly all zero
        values[..., byte] = planes[:, byte]
    return values.view(column.dtype).ravel()[start - chunk_starts[0] : stop - chunk_starts[0]]
