"""Annotations, contig names, and the VCF, BCF and GFF3 that are written."""

import io

import pysam
import pytest

import hexad
from hexad.errors import BadInput
from hexad.files import Source
from hexad.task import Result
from hexad_splice.formats.contigs import build_conflict, plain
from hexad_splice.formats.gtf import read_transcripts
from hexad_splice.formats.tracks import write_gff3
from hexad_splice.formats.vcf import read_vcf, write_vcf
from hexad_splice.variants.annotation import Annotation, write_annotation
from hexad_splice.variants.genome import Genome, prepare
from hexad_splice.variants.schemas import VariantOptions
from support import FOS, FOS_FILE, ROOT, reverse_complement

VCF = ROOT / "examples" / "splice" / "fos.vcf"
EXONS = ((888, 1029), (1782, 2034), (2465, 2573), (2687, 3329))
COLUMNS = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"


def gtf(exons, attributes='gene_id "G"; transcript_id "t";', feature="exon", contig="13"):
    return "".join(
        f"{contig}\t.\t{feature}\t{a + 1}\t{b}\t.\t+\t.\t{attributes}\n" for a, b in exons
    )


@pytest.fixture
def genome(tmp_path):
    def opened(annotation, contig="chr13", bases=FOS):
        (tmp_path / "g.fa").write_text(f">{contig}\n{bases}\n")
        pysam.faidx(str(tmp_path / "g.fa"))
        (tmp_path / "genes.txt").write_text(annotation)
        write_annotation(tmp_path, Source.of(tmp_path / "genes.txt"))
        return Genome(tmp_path / "g.fa", Annotation(tmp_path))

    return opened


def test_transcripts_come_in_order_of_preference(genome):
    given = {
        "short": (EXONS[:2], ""),
        "long": (EXONS, ""),
        "coding": (EXONS[:3], ""),
        "ENST2": (EXONS[1:3], 'transcript_version "4"; tag "Ensembl_canonical";'),
        "mane": (EXONS[1:3], 'tag "basic"; tag "MANE_Select";'),
    }
    text = "".join(gtf(x, f'gene_id "G"; transcript_id "{n}"; {t}') for n, (x, t) in given.items())
    text += gtf([(900, 1029), (1782, 1800)], 'gene_id "G"; transcript_id "coding";', "CDS")
    (gene,) = genome(text).genes("chr13", 2000, 2001)
    assert [x.name for x in gene.transcripts] == ["mane", "ENST2.4", "coding", "long", "short"]
    assert (gene.transcripts[2].exons, gene.transcripts[2].cds) == (EXONS[:3], (900, 1800))


@pytest.mark.parametrize(
    ("gene", "transcript", "name"),
    [
        ("gene-FOS;Name=FOS", "rna-NM_1.4;Parent=gene-FOS;tag=MANE Select", "NM_1.4"),
        (
            "gene:ENSG1;Name=FOS",
            "transcript:ENST1;Parent=gene:ENSG1;Name=FOS-201;tag=basic,MANE_Select;version=9",
            "ENST1.9",
        ),
    ],
)
def test_gff3_of_refseq_and_of_ensembl(genome, gene, transcript, name):
    text = gtf(EXONS, f"Parent={transcript.partition(';')[0]}")
    text += gtf([(888, 3329)], f"ID={transcript}", "mRNA") + gtf(
        [(888, 3329)], f"ID={gene}", "gene"
    )
    (found,) = genome(text).genes("chr13", 2000, 2001)
    assert (found.symbol, found.transcripts[0].name, found.transcripts[0].rank) == ("FOS", name, 0)


def test_a_transcript_id_that_genes_share_does_not_join_them(genome):
    reused = 'gene_id "{}"; transcript_id "unknown_transcript_1";'
    text = (
        gtf(EXONS) + gtf([(99, 170)], reused.format("A")) + gtf([(5999, 6070)], reused.format("B"))
    )
    assert [x.symbol for x in genome(text).genes("chr13", 0, len(FOS))] == ["G"]


def test_spliceais_gene_table(genome, tmp_path):
    header = "#NAME\tCHROM\tSTRAND\tTX_START\tTX_END\tEXON_START\tEXON_END\n"
    row = "FOS\t13\t+\t888\t3329\t888,1782,2465,2687,\t1029,2034,2573,3329,\n"
    (gene,) = genome(header + row).genes("chr13", 888, 889)
    assert (gene.symbol, gene.transcripts[0].exons) == ("FOS", EXONS)
    with pytest.raises(BadInput, match="row 2: EXON_START and EXON_END must"):
        genome(header + row.replace("2687,", ""))
    (tmp_path / "bare.txt").write_text(row)
    with pytest.raises(BadInput, match="gene table with its header"):
        read_transcripts(Source.of(tmp_path / "bare.txt"))


@pytest.mark.parametrize(
    ("shift", "message"), [(437, "3 of 3 introns"), (10**6, "beyond the ends")]
)
def test_an_annotation_of_another_build_is_refused(genome, tmp_path, shift, message):
    with pytest.raises(BadInput, match=f"genes.txt: .*{message}.* another genome build"):
        genome(gtf([(a + shift, b + shift) for a, b in EXONS]))
    (tmp_path / "added").mkdir()
    with pytest.raises(BadInput, match="another genome build"):
        prepare(tmp_path / "added", *(Source.of(tmp_path / x) for x in ("g.fa", "genes.txt")))


@pytest.mark.parametrize(
    "introns",
    [
        [f"AT{'C' * 40}AC"] * 4,
        ["C", "CC", "CCCC", "C"],  # steps over frameshifts
        ["C" * 40] * 2,
        ["N" * 40] * 4,
        ["C" * 40, f"GC{'C' * 40}AG"] * 4,
    ],
)
@pytest.mark.parametrize("strand", "+-")
def test_small_and_odd_annotations_are_not_refused(genome, introns, strand):
    bases = "e".join(["", *introns, ""]).replace("e", "e" * 9)
    bases = bases if strand == "+" else bases[::-1].translate(str.maketrans("ACGT", "TGCA"))
    text = gtf([(at, at + 1) for at, x in enumerate(bases) if x == "e"]).replace("+", strand)
    (gene,) = genome(text, bases=bases.replace("e", "A")).genes("chr13", 0, 1)
    assert len(gene.transcripts[0].exons) == len(introns) + 1


@pytest.mark.parametrize(("fasta", "genes"), [("NC_000013.11", "chr13"), ("13", "NC_000013.11")])
def test_refseq_names_match_in_either_file(genome, fasta, genes):
    found = genome(gtf(EXONS, contig=genes), fasta)
    assert {found.contig(x) for x in ("chr13", "13", "NC_000013.11", "NC_000013")} == {fasta}
    assert len(found.genes(fasta, 1000, 1001)) == 1


def test_an_accession_of_another_build_does_not_match(genome):
    assert [*map(plain, ["NC_000023.11", "NC_060948.1", "NC_012920.1"])] == ["x", "y", "mt"]
    assert build_conflict("NC_000013.11", "chr13", 114_364_328) is None
    assert "chr13 is of GRCh38" in build_conflict("NC_000013.10", "chr13", 114_364_328)
    assert genome(gtf(EXONS), "NC_000013.11").contig("NC_000013.10") is None
    with pytest.raises(BadInput, match=r"NC_000013\.10 is of GRCh37"):
        genome(gtf(EXONS, contig="NC_000013.10"), "NC_000013.11")


def test_gff3_sites_are_the_introns_two_bases(score, tmp_path):
    (tmp_path / "both.fa").write_text(f">+\n{FOS}\n>-\n{reverse_complement(FOS)}\n")
    write_gff3(score("splice-sites", tmp_path / "both.fa"), out := io.BytesIO())
    found = set()
    for row in out.getvalue().decode().splitlines()[1:]:
        _, _, kind, start, end, _, strand, *_ = row.split("\t")
        turn = str if strand == "+" else reverse_complement
        found.add((kind.partition("_")[0], strand, turn(turn(FOS)[int(start) - 1 : int(end)])))
    assert found == {(k, s, x) for k, x in (("five", "GT"), ("three", "AG")) for s in "+-"}


@pytest.fixture(scope="module")
def model():
    return hexad.load("splice-variants")


def test_a_header_alone_gives_a_header_alone(model, tmp_path):
    empty, options = tmp_path / "empty.vcf", {"reference": FOS_FILE, "info_key": "AI"}
    empty.write_text("".join(x for x in VCF.read_text().splitlines(True) if x[0] == "#"))
    for name in ("o.vcf", "o.bcf", "o.jsonl", "o.csv"):
        assert model.score(empty, tmp_path / name, **options).count == 0
    for name in ("o.vcf", "o.bcf"):
        with pysam.VariantFile(str(tmp_path / name)) as file:
            assert ([*file], [*file.header.samples]) == ([], ["sample"])
            assert set(file.header.info) == {"END", "AI"}
    assert not (tmp_path / "o.jsonl").read_text() and not model.predict(empty, **options)
    assert len(model.predict([empty, VCF, empty], **options)) == 6
    for cut_off in ("", "##fileformat=VCFv4.2\n"):
        empty.write_text(cut_off)
        with pytest.raises(BadInput, match="no records"):
            model.score(empty, tmp_path / "o.vcf", **options)


def test_bcf_holds_what_the_vcf_does_though_the_header_declares_nothing(model, tmp_path):
    bare = tmp_path / "bare.vcf"
    kept = [x for x in VCF.read_text().splitlines(True) if not x.startswith("##")]
    bare.write_text("".join(kept).replace("PASS\t.", "low\tDB;GENE=FOS"))
    for given in (VCF, bare):
        for name in ("o.vcf", "o.bcf"):
            model.score(given, tmp_path / name, reference=FOS_FILE)
        with pysam.VariantFile(str(tmp_path / "o.bcf")) as file:
            assert file.format == "BCF"
            assert (tmp_path / "o.vcf").read_text().endswith("\n" + "".join(map(str, file)))


def test_large_headers_are_not_searched_again_for_each_line_or_record(tmp_path):
    header = "".join(f"##contig=<ID=c{n}>\n" for n in range(100_000)) + COLUMNS
    (tmp_path / "twice.vcf").write_text((header + "c1\t5\t.\tA\tC\t.\t.\t.\n" * 5_000) * 2)
    options, source = VariantOptions(), Source.of(tmp_path / "twice.vcf")
    records = [*read_vcf(source), *read_vcf(source)]
    results = [Result(x.id, x.place, saved=x.saved, options=options) for x in records]
    write_vcf(results, out := io.BytesIO())
    assert out.getvalue().count(b"\n") == 100_003 + 20_000
