""".npy and .npz files: a square array, one for each chromosome, or a SciPy sparse matrix."""

import re
from collections.abc import Mapping

import numpy as np

from hexad import confined
from hexad.errors import BadInput
from hexad.files import Source
from hexad_hic.formats import dense
from hexad_hic.formats.accumulator import upper_triangle
from hexad_hic.formats.bin_tables import BinTable
from hexad_hic.matrix.bins import MAX_TOTAL_BINS
from hexad_hic.matrix.maps import InMemoryMap, Pixels, chunks, concat_pixels

MAGIC = b"\x93NUM"
UNREADABLE = "it is damaged, or holds Python objects; save a square array of numbers with NumPy"
CHROM = re.compile(r"chr\w+|\d{1,2}[LR]?|[XY]", re.I)
Matrix = tuple[int, Pixels]  # its number of rows, and its contacts


def read_arrays(
    source: Source, chrom: str, resolution: int | None, table: BinTable | None
) -> InMemoryMap:
    """Read a map. `table` places its rows; without one, `chrom` and `resolution` do."""
    matrices = confined.call(_matrices, source)
    sizes = [size for size, _ in matrices.values()]
    origins = np.cumsum([0, *sizes])
    pixels = concat_pixels(
        [
            Pixels(rows + origin, columns + origin, counts)
            for origin, (_, (rows, columns, counts)) in zip(
                origins, matrices.values(), strict=False
            )
        ]
    )
    try:
        if not table:
            each = [dense.uniform_bins(size, 0, resolution) for size in sizes]
            table = BinTable(
                [name for name, size in zip(matrices, sizes, strict=True) for _ in range(size)],
                np.concatenate([x.starts for x in each]),
                each[0].resolution,
                {name: x.lengths[""] for name, x in zip(matrices, each, strict=True)},
            )
        return dense.to_map(source.label, pixels, table, chrom, sum(sizes))
    except BadInput as error:
        raise type(error)(f"{source.label}: {error}") from None


def _matrices(source: Source) -> dict[str, Matrix]:
    """By chromosome; the name is empty where the file gives none."""
    with confined.unreadable(UNREADABLE), source.path.open("rb") as raw:
        if raw.read(len(MAGIC)) == MAGIC:
            return {"": _dense(np.load(source.path, mmap_mode="r"))}
        confined.zip_size(source, raw)
        with np.load(source.path) as arrays:
            if {"format", "shape", "data"} <= arrays.keys():
                return {"": _sparse(source)}
            return _named(arrays, source)


def _named(arrays: Mapping[str, np.ndarray], source: Source) -> dict[str, Matrix]:
    if (part := source.part.strip("/")) and part not in arrays:
        raise BadInput(f"it has no array {part[:40]!r}; it has: {', '.join(list(arrays)[:30])}")
    found = {
        name: _dense(x) for name in ([part] if part else arrays) if (x := arrays[name]).ndim > 1
    }
    if not found:
        raise BadInput("it holds no matrix; save a square array, or one for each chromosome")
    if all(map(CHROM.fullmatch, found)):
        return found
    if len(found) > 1:
        example = f"{source.name}::/{next(iter(found))}"
        raise BadInput(f"it holds {len(found)} matrices; name one, such as {example}")
    return {"": next(iter(found.values()))}


def _check_shape(shape: tuple[int, ...], kind: str) -> None:
    if len(shape) != 2 or shape[0] != shape[1] or kind not in "iuf":
        raise BadInput(f"an array of shape {shape} is no square of numbers; save one map a file")
    if shape[0] > MAX_TOTAL_BINS:
        raise BadInput(f"it has over {MAX_TOTAL_BINS:,} rows; choose a coarser resolution")


def _dense(matrix: np.ndarray) -> Matrix:
    _check_shape(matrix.shape, matrix.dtype.kind)
    parts = []
    for first, last in chunks(0, len(matrix)):
        rows, columns = (piece := np.asarray(matrix[first:last])).nonzero()
        parts.append(_checked(Pixels(rows + first, columns, piece[rows, columns])))
    return len(matrix), upper_triangle(concat_pixels(parts), "matrix")


def _sparse(source: Source) -> Matrix:
    from scipy.sparse import load_npz

    matrix = load_npz(source.path)
    _check_shape(matrix.shape, matrix.dtype.kind)
    source.check_unpacked(64 * matrix.shape[0])  # its bins, however empty
    if hasattr(matrix, "check_format"):  # SciPy would follow a wrong index out of its arrays
        matrix.check_format()
    matrix = matrix.tocoo()
    pixels = Pixels(matrix.row.astype(int), matrix.col.astype(int), matrix.data)
    return matrix.shape[0], _checked(pixels)


def _checked(pixels: Pixels) -> Pixels:
    if (wrong := (pixels.counts < 0) | np.isinf(pixels.counts)).any():
        problem = "a value is negative or infinite; give contacts, not their logarithms"
        raise BadInput(f"row {pixels.rows[wrong.argmax()]}: {problem}")
    return pixels.where(pixels.counts > 0)
