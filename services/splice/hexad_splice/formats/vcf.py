"""Read VCF and BCF, and write a copy with one more INFO field.

Lines are kept as text, since htslib would respell numbers and refuse a header that lacks contigs.
"""

import re
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import pysam

from hexad import confined
from hexad.errors import BadInput, TooLarge
from hexad.files import Source
from hexad.task import Record, Result, Saved
from hexad_splice.variants.schemas import CHANGES, Allele, Alleles, Effect, Variant

Results = Iterable[Result[Variant, Alleles]]
LONGEST_LINE = 2**28
CHUNK = 2**16  # characters of a BCF that are decoded at once
COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO")
LAYOUT = "ALLELE|SYMBOL|DS_AG|DS_AL|DS_DG|DS_DL|DP_AG|DP_AL|DP_DG|DP_DL"
BARE = ("##fileformat=VCFv4.2", "\t".join(COLUMNS))
_RESERVED = re.compile(r"[%;=,|\s]")


class Copy(NamedTuple):
    """What the writer needs of a record. The header is shared by a whole file."""

    header: tuple[str, ...]
    cells: list[str]  # the samples are one cell

    def saved(self) -> Saved:
        return Saved("vcf", [("copy", self)])


def _lines(source: Source) -> Iterator[str]:
    if not source.starts_with(b"BCF\2"):
        with source.text() as stream:
            for line in iter(lambda: stream.readline(LONGEST_LINE), ""):
                if len(line) == LONGEST_LINE:
                    raise TooLarge(f"a line has over {LONGEST_LINE:,} characters")
                yield line
        return
    for chunk in confined.pieces(_bcf_lines, source):
        yield from chunk


def _bcf_lines(source: Source) -> Iterator[list[str]]:
    with (
        confined.unreadable("this BCF is cut off or damaged; copy it again"),
        pysam.VariantFile(str(source.path.absolute())) as file,
    ):
        chunk, size = str(file.header).split("\n"), 0
        for line in map(str, file):
            chunk.append(line)
            if (size := size + len(line)) > CHUNK:
                yield chunk
                chunk, size = [], 0
        yield chunk


def read_vcf(source: Source) -> Iterator[Record]:
    top: list[str] = []
    header: tuple[str, ...] = ()
    for number, line in enumerate(_lines(source), 1):
        if not (line := line.rstrip("\r\n")).strip():
            continue
        place = f"{source.name}, line {number}"
        if line.lstrip().startswith("#"):
            top.append(line.strip())
            if header and top[-1] not in header:  # files that were joined repeat theirs
                raise BadInput(f"{place}: this header line follows records; move it to the top")
            continue
        if line.startswith(">"):
            raise BadInput(f"{source.name} looks like FASTA; give it as --set reference=FILE")
        header = header or _whole(top)
        cells = line.split("\t", 8) if "\t" in line else "\t".join(line.split()).split("\t", 8)
        if len(cells) < 5:
            problem = "a VCF record needs CHROM, POS, ID, REF and ALT, with tabs between"
            yield Record(None, place, error=BadInput(problem), saved=Copy(header, cells).saved())
            continue
        chrom, pos, name, ref, alt = (cell.strip() for cell in cells[:5])
        cells += "." * (8 - len(cells))
        fields = {"chrom": chrom, "pos": pos, "ref": ref, "alt": alt}
        name = f"{chrom}:{pos}" if name in ("", ".") else name
        yield Record(name, place, fields, saved=Copy(header, cells).saved())


def _whole(top: list[str]) -> tuple[str, ...]:
    """With the first and the last line, which a file that was typed or cut out may lack."""
    named = [line for line in top if line.upper().startswith("#CHROM")]
    columns = [x if "\t" in x else "\t".join(x.split()) for x in named[-1:]] or BARE[1:]
    first = () if any(line.startswith("##fileformat") for line in top) else BARE[:1]
    return (*first, *(line for line in top if line not in named), *columns)


def write_vcf(results: Results, out: IO[bytes]) -> None:
    written: tuple[str, ...] | None = None
    for result in results:
        header, cells = result.saved.cells[0][1] if result.saved else _made_up(result)
        assert result.options
        key = result.options.info_key
        if written is None:
            out.write(_header(written := header, key).encode())
        elif header is not written and header != written:
            raise BadInput(f"{result.place}: its header differs; annotate one VCF at a time")
        if len(cells) >= len(COLUMNS):
            kept = [x for x in cells[7].split(";") if x.partition("=")[0] not in (key, ".", "")]
            info = ";".join([*kept, f"{key}={_entries(result.output)}"])
            cells = [*cells[:7], info, *cells[8:]]
        out.write(("\t".join(cells) + "\n").encode())


def _made_up(result: Result[Variant, Alleles]) -> Copy:
    """For a record that came from a table or from JSON."""
    if not (given := result.input):
        raise BadInput(f"{result.error}; mend it, or write a format other than VCF")
    cells = given.chrom, given.pos, result.id, given.ref, given.alt, *"..."
    return Copy(BARE, [re.sub(r"\s|^#", "_", str(cell)) for cell in cells])


def _header(lines: tuple[str, ...], key: str) -> str:
    ours = (
        f'##INFO=<ID={key},Number=.,Type=String,Description="Splicing changes by Hexad: delta '
        "scores (DS) and their distances (DP) for acceptor gain (AG) and loss (AL) and donor gain "
        f'(DG) and loss (DL). SYMBOL is unscored:CAUSE where there are none. Format: {LAYOUT}">'
    )
    others = [line for line in lines[:-1] if not line.startswith(f"##INFO=<ID={key},")]
    return "\n".join([*others, ours, lines[-1], ""])


def _entries(output: Alleles | None) -> str:
    if not output:
        return ".|unscored:bad_record" + "|." * 8
    return ",".join(
        _entry(allele, effect, output.pos)
        for allele in output.alleles
        for effect in (allele, *allele.other_genes)
    )


def _entry(allele: Allele, effect: Effect, pos: int) -> str:
    if allele.reason:
        return f"{_escaped(allele.alt)}|unscored:{allele.reason.partition(':')[0]}" + "|." * 8
    scores = (f"{getattr(effect, name):.2f}" for name in CHANGES)
    distances = (str((getattr(effect, f"{name}_position") or pos) - pos) for name in CHANGES)
    return "|".join([allele.alt, _escaped(effect.gene or "."), *scores, *distances])


def _escaped(text: str) -> str:
    return _RESERVED.sub(lambda found: f"%{ord(found[0]):02X}", text) or "."
