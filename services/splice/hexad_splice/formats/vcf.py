"""Read VCF and BCF, and write a copy with one more INFO field.

Lines are kept as text, since htslib would respell numbers and refuse a header that lacks contigs.
"""

import re
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from itertools import chain
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, NamedTuple

import pysam

from hexad import confined
from hexad.errors import BadInput, TooLarge
from hexad.files import Source
from hexad.progress import printable
from hexad.records import HeaderOnly
from hexad.task import Record, Result, Saved
from hexad_splice.variants.schemas import CHANGES, Allele, Alleles, Effect, Variant

Results = Iterable[Result[Variant, Alleles]]
LONGEST_LINE = 2**28
CHUNK = 2**16  # characters of a BCF that are decoded at once
COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO")
LAYOUT = "ALLELE|SYMBOL|DS_AG|DS_AL|DS_DG|DS_DL|DP_AG|DP_AL|DP_DG|DP_DL"
BARE = ("##fileformat=VCFv4.2", "\t".join(COLUMNS))
_RESERVED = re.compile(r"[%;=,|\s]")
_END = "##INFO=<ID=END,Number=1,Type="
_NOTE = '##INFO=<ID={}_note,Number=.,Type=String,Description="What was assumed in placing it">'
_CONTIG = re.compile(r"##contig=<(?:[^>]*?,)??ID=([^,>]+)")
_NAME = re.compile(r"[\w!#$%&*+./:;=?@^|~-]+", re.ASCII)  # what VCF allows a contig


class Copy(NamedTuple):
    """What the writer needs of a record. The header is shared by a whole file."""

    header: tuple[str, ...]
    cells: list[str]  # the samples are one cell

    def saved(self) -> Saved:
        """This copy as a record carries it to the VCF writer."""
        return Saved("vcf", [("copy", self)])


def lines(source: Source) -> Generator[str]:
    """The lines of a text file, or those that a BCF would have as VCF."""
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
    """The records of a VCF or BCF. Raises HeaderOnly if it has a whole header and none."""
    top: list[str] = []
    header: tuple[str, ...] = ()
    known: set[str] = set()
    for number, line in enumerate(lines(source), 1):
        if not (line := line.rstrip("\r\n")).strip():
            continue
        place = f"{source.name}, line {number}"
        if line.lstrip().startswith("#"):
            if not header:
                top.append(line.strip())
            elif line.strip() not in known:  # files that were joined repeat theirs
                raise BadInput(f"{place}: this header line follows records; move it to the top")
            continue
        if line.startswith(">"):
            raise BadInput(f"{source.name} looks like FASTA; give it as --set reference=FILE")
        if not header:
            header = _whole(top)
            known = {*top, *header}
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
    if not header and any(map(_names_columns, top)):
        empty = HeaderOnly(f"{source.name}: there are no records in it")
        empty.header = _whole(top)
        raise empty


def _names_columns(line: str) -> bool:
    return line[:6].upper() == "#CHROM"


def _whole(top: list[str]) -> tuple[str, ...]:
    """With the first and the last line, which a file that was typed or cut out may lack."""
    named = next(filter(_names_columns, reversed(top)), BARE[1])
    columns = named.split("\t" if "\t" in named else None)
    first = () if any(line.startswith("##fileformat") for line in top) else BARE[:1]
    others = (line for line in top if not _names_columns(line))
    return (*first, *others, "\t".join([*columns, *COLUMNS[len(columns) :]]))


def write_vcf(results: Results, out: IO[bytes], *, for_bcf: bool = False) -> None:
    """A copy of the input with one more INFO field; for input of another kind, a new VCF."""
    results = iter(results)
    try:
        first = next(results)
    except HeaderOnly as empty:
        out.write(_header(empty.header, empty.options.info_key).encode())
        return
    if for_bcf or not first.saved:
        _write_declared(chain([first], results), out)
        return
    out.write(_header(_header_of(first), first.options.info_key).encode())
    for _, cells in _annotated(chain([first], results)):
        out.write(("\t".join(cells) + "\n").encode() if cells else b"")


def _header_of(result: Result[Variant, Alleles]) -> tuple[str, ...]:
    return result.saved.cells[0][1].header if result.saved else BARE


def _annotated(results: Results) -> Iterator[tuple[Result[Variant, Alleles], list[str]]]:
    """Each with its line's cells; a failed record that came from no VCF has none."""
    last: tuple[str, ...] | None = None
    for result in results:
        # A file's records share one header, so that two are compared only once.
        if (header := _header_of(result)) is not last and last not in (None, header):
            raise BadInput(f"{result.place}: its header differs; annotate one VCF at a time")
        last, key = header, result.options.info_key
        cells = result.saved.cells[0][1].cells if result.saved else _new_cells(result)
        if len(cells) >= len(COLUMNS):
            kept = [x for x in cells[7].split(";") if x.partition("=")[0] not in (key, ".", "")]
            kept.append(f"{key}={_entries(result.output)}")
            if result.output and (notes := result.output.notes):
                words = (_RESERVED.sub("_", note.replace(",", "")) for note in notes)
                kept.append(f"{key}_note={','.join(words)}")
            cells = [*cells[:7], ";".join(kept), *cells[8:]]
        yield result, cells


def _new_cells(result: Result[Variant, Alleles]) -> list[str]:
    """For a record that came from a list, a table or JSON."""
    if not (found := result.output):
        return []
    alts = ",".join(allele.alt for allele in found.alleles)
    cells = found.chrom, found.pos, result.id, found.ref, alts, *"..."
    return [re.sub(r"[\s;]|^#", "_", str(cell)) for cell in cells]


def _write_declared(results: Results, out: IO[bytes]) -> None:
    """A VCF whose header declares every contig and lists the failures, so the records wait."""
    contigs: dict[str, None] = {}
    failures, noted = [], False
    with TemporaryFile() as body:
        for result, cells in _annotated(results):
            if result.error:
                failures.append(f"##failed_record={printable(str(result.error))}")
            else:
                contigs[cells[0]] = None
                noted |= bool(result.output and result.output.notes)
                body.write(("\t".join(cells) + "\n").encode())
        *top, columns = _header_of(result)
        declared = {found[1] for found in map(_CONTIG.match, top) if found}
        new = [f"##contig=<ID={x}>" for x in contigs if x not in declared and _NAME.fullmatch(x)]
        new += [_NOTE.format(result.options.info_key)] * noted
        out.write(_header((*top, *new, *failures, columns), result.options.info_key).encode())
        body.seek(0)
        copyfileobj(body, out)


def write_bcf(results: Results, out: IO[bytes]) -> None:
    """As `write_vcf`, in binary. A record that failed is named in the header instead."""
    with TemporaryDirectory(prefix="hexad-") as folder:
        text, binary = Path(folder, "out.vcf"), Path(folder, "out.bcf")
        with text.open("wb") as file:
            write_vcf(results, file, for_bcf=True)
        # The text may be an upload's, and htslib believes the sizes in a header.
        confined.call(_convert, Source("the BCF output", text, upload=True), binary)
        with binary.open("rb") as file:
            copyfileobj(file, out)


def _convert(source: Source, target: Path) -> None:
    from pysam import bcftools

    problem = "the input's header is not valid VCF, or a record does not fit it; write .vcf instead"
    declared = target.with_suffix(".declared.vcf")
    with confined.unreadable(problem):
        # htslib declares the INFO, FORMAT and FILTER keys that it meets, but will not write the
        # records in which it met them, so they are read again under the header that it made.
        with pysam.VariantFile(str(source.path)) as text:
            deque(text, 0)
            header = str(text.header).replace(f"{_END}String", f"{_END}Integer")
        with source.path.open("rb") as body, declared.open("wb") as file:
            file.write(header.encode())
            file.writelines(line for line in body if not line.startswith(b"#"))
        # VariantFile.write would add and remove END.
        bcftools.view("--no-version", "-Ob", "-o", str(target), str(declared), catch_stdout=False)


def _header(header: tuple[str, ...], key: str) -> str:
    ours = (
        f'##INFO=<ID={key},Number=.,Type=String,Description="Splicing changes by Hexad: delta '
        "scores (DS) and their distances (DP) for acceptor gain (AG) and loss (AL) and donor gain "
        f'(DG) and loss (DL). SYMBOL is unscored:CAUSE where there are none. Format: {LAYOUT}">'
    )
    others = [line for line in header[:-1] if not line.startswith(f"##INFO=<ID={key},")]
    return "\n".join([*others, ours, header[-1], ""])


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
