"""What the tasks take: maps as files or as JSON, and the options that say how to read them."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, InstanceOf, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from hexad.errors import BadInput, TooLarge
from hexad.schema import Options, Schema, Text
from hexad_hic.formats import dense
from hexad_hic.formats.files import MapFile, single_resolution
from hexad_hic.formats.multires import Resolutions
from hexad_hic.matrix import bands, bias
from hexad_hic.matrix.bins import UNNAMED, Span, parse_bp, parse_region
from hexad_hic.matrix.maps import Map, Pixels

YES, NO, HICHIP = ("true", "yes", "on", "1"), ("false", "no", "off", "none", "0"), "hichip"
BYTES_PER_BIN = 64  # working memory, counted against an upload's limit
MAX_MAPS = 100
MAX_START_BIN = 300_000  # bins before a matrix, which are all held; human chr1 at 1 kb has 249,000


def _as_bases(value: Any) -> Any:
    return parse_bp(value.strip()) if isinstance(value, str) else value


Bases = Annotated[int, Field(ge=1, le=2**32), BeforeValidator(_as_bases)]


class SelectionOptions(Options):
    """Which part of a map to read, and at which resolution."""

    chrom: Text | None = Field(
        None, description="chromosomes, with commas between; also names a bare matrix's"
    )
    region: Text | None = Field(None, description="part of one chromosome, such as chr2:8M-48M")
    resolution: Bases | None = Field(
        None, description="bases in a bin, such as 40kb; chosen by depth where a file has several"
    )

    @field_validator("region")
    @classmethod
    def _is_region(cls, region: str | None) -> str | None:
        if region:
            parse_region(region)
        return region

    @property
    def chroms(self) -> list[str]:
        """The chromosomes that `region` or `chrom` names; empty for all."""
        if self.region:
            return [parse_region(self.region)[0]]
        return [name.strip() for name in (self.chrom or "").split(",") if name.strip()]

    @property
    def unselected(self) -> Self:
        """The same options for the whole map."""
        return self.model_copy(update={"chrom": None, "region": None})

    def in_region(self, position: int) -> bool:
        """Whether a position on a selected chromosome, in bp, is within any `region`."""
        _, start, end = parse_region(self.region or "")
        return start <= position <= (end or position)

    def spans(self, contact_map: Map) -> list[Span]:
        """The parts of a map that were asked for, in its own order."""
        bins = contact_map.bins
        try:
            if not self.region:
                wanted = {bins.span(chrom) for chrom in self.chroms or bins.lengths}
                contact_map.check_memory(BYTES_PER_BIN * sum(span.size for span in wanted))
                return sorted(wanted, key=lambda span: bins.offsets[span.chrom])
            span = bins.span(*parse_region(self.region))
            if self.chrom and bins.find(self.chrom) != span.chrom:
                raise BadInput("the options chrom and region disagree; give only one")
            return [span]
        except BadInput as error:
            raise BadInput(f"{contact_map.name}: {error}") from None


def balancing_bias(
    balance: str, contact_map: Map, span: Span, counts: np.ndarray, valid_bins: np.ndarray
) -> np.ndarray:
    """Return each bin's divisive bias under the option `balance`; 0 marks a masked bin.

    `counts` is the band of `span`, [bin, diagonal], and `valid_bins` a mask over its bins.
    """
    choice = balance.strip().lower()
    if choice in NO or not valid_bins.any():
        return valid_bins.astype(np.float32)
    if choice in YES:
        return bias.balanced_bias(counts, valid_bins)
    if choice == HICHIP:
        return bias.hichip_bias(counts, valid_bins)
    stored = {name.lower(): name for name in contact_map.stored_weights()}
    if choice not in stored:
        known = ", ".join(["true (Hexad's own)", "false", HICHIP, *stored.values()])
        raise BadInput(
            f"{contact_map.name} stores no weights {balance[:30]!r}; balance may be: {known}"
        )
    values = contact_map.stored_bias(stored[choice], span)
    used = valid_bins & np.isfinite(values) & (values > 0)
    if bias.is_inverted(values[used], bands.coverage(counts, np.ones(counts.shape[1]))[used]):
        values = 1 / np.where(used, values, 1)
        contact_map.notes.append(
            f"{contact_map.name}: the weights {stored[choice]} would make coverage less even, "
            "so their reciprocals were used"
        )
    return np.where(used, values, 0).astype(np.float32)


class ContactMap(Schema):
    """One contact map: a dense matrix, or an uploaded file."""

    matrix: list[list[float | None]] = Field(
        [], description="a square of contacts, or one triangle of it; null where there is no value"
    )
    chrom: Text | None = None
    start: int = Field(0, ge=0, le=2**40, description="the first bin's first base, from 0")
    resolution: Bases | None = Field(None, description="bases in a bin")
    # Only a reader can make one, so no request can name a file.
    file: SkipJsonSchema[InstanceOf[MapFile] | None] = None

    @model_validator(mode="after")
    def _is_square(self) -> Self:
        if not self.file and not self.matrix:
            raise ValueError("give the contacts as `matrix`, or upload a file")
        if any(len(row) != len(self.matrix) for row in self.matrix):
            raise ValueError(f"`matrix` has {len(self.matrix)} rows, so each needs as many values")
        return self

    def open_resolutions(
        self, name: str, options: SelectionOptions, reach: int | None = None
    ) -> Resolutions:
        """Return the resolutions at which it can be opened; see `MapFile.open_resolutions`."""
        chrom = options.chroms[0] if options.chroms else None
        if self.file:
            return self.file.open_resolutions(chrom, options.resolution, reach)
        matrix = np.nan_to_num(np.array(self.matrix, float))
        rows, columns = matrix.nonzero()
        bins = dense.uniform_bins(len(matrix), self.start, self.resolution or options.resolution)
        if self.start > MAX_START_BIN * bins.resolution:
            raise TooLarge(
                f"{name} starts over {MAX_START_BIN:,} bins into its chromosome; lower `start`"
            )
        pixels = Pixels(rows, columns, matrix[rows, columns])
        chrom = self.chrom or chrom or UNNAMED
        return single_resolution(dense.to_map(name, pixels, bins, chrom, len(matrix)))


class Maps(Schema):
    """Several contact maps of one genome."""

    maps: list[ContactMap] = Field(
        max_length=MAX_MAPS, description="two or more, in the order of time or of comparison"
    )


def example_map(contrast: float) -> dict[str, Any]:
    """Return a JSON map of two six-bin domains, `contrast` times as dense as their surroundings."""
    rows = [
        [round(60 * (contrast if i // 6 == j // 6 else 1) / (1 + abs(i - j))) for j in range(12)]
        for i in range(12)
    ]
    return {"matrix": rows, "chrom": "chr1", "resolution": 40_000}
