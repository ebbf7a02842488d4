"""The shipped variant model, on invented variants of FOS."""

import gzip
import json
import shutil

import pysam
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.loaded import Model
from hexad.models.store import Store
from hexad_splice.formats.vcf import read_vcf
from hexad_splice.variants.edits import edit_of
from hexad_splice.variants.genome import open_genome
from hexad_splice.variants.schemas import CHANGES, Variant
from support import FOS, FOS_FILE, ROOT, hexad, lines, reverse_complement

VCF, GTF = (ROOT / "examples" / "splice" / name for name in ("fos.vcf", "fos.gtf"))
HEADER = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """FOS as chr1, and turned round as chr2, with an index."""
    folder = tmp_path_factory.mktemp("genome")
    (folder / "g.fa").write_text(f">chr1\n{FOS}\n>chr2\n{reverse_complement(FOS)}\n")
    pysam.faidx(str(folder / "g.fa"))
    return folder


@pytest.fixture(autouse=True)
def cache(folder, monkeypatch):
    monkeypatch.setenv("HEXAD_CACHE", str(folder / "cache"))


@pytest.fixture(scope="module")
def alleles(folder):
    task = Model(Store().open("splice-variants")).task

    def run(*variants, **given):
        options = task.options.parse({"reference": str(folder / "g.fa"), **given}, local=True)
        batch = [Variant(chrom=c, pos=p, ref=r, alt=a) for c, p, r, a in variants]
        return [x for out in task.predict(batch, options, lambda _: None) for x in out.alleles]

    return run


def change(pos, size, alt, chrom="1"):
    return chrom, pos, FOS[pos - 1 :][:size], alt


def vcf(path, *variants):
    path.write_text(HEADER + "".join("{}\t{}\t.\t{}\t{}\t.\t.\t.\n".format(*x) for x in variants))
    return path


@pytest.mark.parametrize(
    ("variant", "name", "position"),
    [
        (change(2035, 1, "A"), "donor_loss", 2034),
        (change(2574, 2, "CA"), "donor_loss", 2573),
        (change(2462, 4, "C"), "acceptor_loss", 2466),
        (change(2574, 1, "GCCCCCC"), "donor_loss", 2573),
        (change(2400, 250, FOS[2399]), "acceptor_loss", 2466),
    ],
)
def test_a_broken_site_is_a_large_loss_at_that_site(alleles, variant, name, position):
    (found,) = alleles(variant)
    assert getattr(found, name) > 0.7 and getattr(found, f"{name}_position") == position
    assert found.delta == max(getattr(found, x) for x in CHANGES) and found.strand == "+"


def test_changes_that_leave_the_sites_alone_are_small(alleles):
    stop_codon, frameshift = change(2478, 1, "T"), change(2519, 2, FOS[2518])
    last_base_lost = change(2572, 2, FOS[2571])
    assert FOS[2477:2480] == "GAA"
    found = alleles(change(1400, 1, "A"), stop_codon, frameshift, last_base_lost)
    assert [x.delta < 0.16 for x in found[:3]] == [True] * 3
    assert found[3].donor_gain < 0.5  # the same GT is still in use, though a base nearer


def test_a_new_site_is_a_gain_and_distance_limits_what_counts(alleles):
    new_acceptor = change(2453, 2, "AG")
    wide, narrow = (alleles(new_acceptor, distance=x)[0] for x in (500, 5))
    assert wide.acceptor_gain_position == narrow.acceptor_gain_position == 2455
    assert (wide.acceptor_loss_position, narrow.acceptor_loss) == (2466, 0)


def test_the_other_strand_gives_mirrored_scores(alleles):
    plus, minus = alleles(change(2035, 1, "A"), ("chr2", len(FOS) - 2034, "C", "T"))
    assert minus.strand == "-" and minus.donor_loss_position == len(FOS) + 1 - 2034
    assert [getattr(minus, x) for x in CHANGES] == [getattr(plus, x) for x in CHANGES]


def test_scores_do_not_depend_on_order_or_company(alleles):
    variants = [change(at, 1 + at % 3, "ACGT"[at % 4]) for at in range(2400, 2700)]
    together = alleles(*variants[::-1])[::-1]
    alone = [alleles(x)[0].delta for x in variants[::15]]
    assert [x.delta for x in together[::15]] == pytest.approx(alone, abs=1.1e-4)


@settings(max_examples=200)
@given(st.integers(1, len(FOS) - 20), st.integers(1, 6), st.text("ACGT", min_size=1, max_size=6))
def test_an_edit_makes_its_allele_however_it_is_spelt(folder, pos, size, alt):
    genome, ref = open_genome(str(folder / "g.fa"), None), FOS[pos - 1 :][:size]
    edit = edit_of(genome, Variant(chrom="1", pos=pos, ref=ref, alt=alt), alt)
    after = FOS[pos - 1 + size :]
    assert FOS[: edit.start] + edit.inserted + FOS[edit.end :] == FOS[: pos - 1] + alt + after
    padded = Variant(chrom="CHR1", pos=pos, ref=(ref + after[:3]).lower(), alt=alt + after[:3])
    assert ref == alt or edit_of(genome, padded, padded.alt) == edit


def test_each_allele_that_has_no_score_says_why(alleles):
    found = alleles(
        change(2035, 1, "<DEL>,*,G]2:5],N,-,A"),
        ("1", 2035, "T", "A"),
        ("1", 99_999, "T", "A"),
        ("chrUn", 5, "T", "A"),
        change(9, 1, "."),
    )
    assert [x.reason and x.reason.partition(":")[0] for x in found] == [
        *("symbolic", "overlapping_deletion", "symbolic", "unknown_base", "not_bases", None),
        *("wrong_reference", "wrong_reference", "unknown_contig", "no_allele"),
    ]
    assert all((x.delta is None) == bool(x.reason) for x in found)


def test_genes_give_strands_and_symbols_in_gtf_and_gff3(alleles, tmp_path):
    rows = [
        "1\t.\tgene\t889\t3329\t.\t+\t.\tID=g1;Name=FOS",
        "1\t.\tmRNA\t889\t3329\t.\t+\t.\tID=t1;Parent=g1;Name=FOS-201",
        *(f"1\t.\texon\t{a}\t{b}\t.\t+\t.\tParent=t1" for a, b in ((889, 1029), (2688, 3329))),
        *(
            f'1\t.\texon\t{a}\t{a + 9}\t.\t-\t.\tgene_id "E2"; transcript_id "t2"; gene_name "AS1";'
            for a in (2000, 2100)
        ),
    ]
    (tmp_path / "g.gff3").write_text("\n".join(rows))
    both, outside = alleles(
        change(2035, 1, "A"), change(5000, 1, "A"), annotation=str(tmp_path / "g.gff3")
    )
    assert [(x.gene, x.strand) for x in (both, *both.other_genes)] == [("FOS", "+"), ("AS1", "-")]
    assert outside.gene is None and outside.delta is not None


def test_the_vcf_is_kept_whole_and_annotating_twice_replaces_the_field(tmp_path):
    options = "--set", f"reference={FOS_FILE}", "--set", f"annotation={GTF}"
    once, twice = tmp_path / "once.vcf", tmp_path / "twice.vcf.gz"
    assert hexad("score", "splice-variants", VCF, "-o", once, *options).status == 0
    hexad("score", "splice-variants", once, "-o", twice, *options)
    assert gzip.decompress(twice.read_bytes()) == once.read_bytes()
    kept = [x.split("\t") for x in once.read_text().splitlines() if "<ID=Hexad," not in x]
    given = [x.split("\t") for x in VCF.read_text().splitlines()]
    assert [x[:7] + x[8:] for x in kept] == [x[:7] + x[8:] for x in given]
    pysam.tabix_index(str(twice), preset="vcf")
    (record,) = pysam.VariantFile(str(twice)).fetch("FOS", 2034, 2035)
    first, second = (entry.split("|") for entry in record.info["Hexad"])
    assert (first[:2], second[0], first[9]) == (["A", "FOS"], "C", "-1") and float(first[5]) > 0.7
    assert "END=2300;Hexad=<DEL>|unscored:symbolic|.|.|.|.|.|.|.|.\t" in once.read_text()
    other = hexad(
        "score", "splice-variants", once, "--format", "vcf", "--set", "info_key=AI", *options
    )
    assert b";AI=A|FOS|" in other.out and b"##INFO=<ID=Hexad," in other.out
    picture = hexad("score", "splice-variants", VCF, "--format", "png", *options)
    assert picture.out.startswith(b"\x89PNG")


def test_bcf_tables_and_a_plain_gzip_reference_give_the_same(score, tmp_path):
    def deltas(path, reference):
        results = score("splice-variants", path, reference=str(reference))
        return [[x.delta for x in result.output.alleles] for result in results]

    with pysam.VariantFile(str(VCF)) as text:
        rows = list(text)
        with pysam.VariantFile(str(tmp_path / "v.bcf"), "wb", header=text.header) as binary:
            for row in rows:
                binary.write(row)
    table = "".join(f"{x.chrom};{x.pos};{x.ref};{','.join(x.alts)}\n" for x in rows)
    (tmp_path / "v.csv").write_text("CHROM;POS;REF;ALT\n" + table)
    (tmp_path / "r.fa.gz").write_bytes(
        gzip.compress(FOS_FILE.read_bytes().lower().replace(b">fos", b">chrFOS"))
    )
    expected = deltas(VCF, FOS_FILE)
    assert deltas(tmp_path / "v.bcf", tmp_path / "r.fa.gz") == expected
    assert deltas(tmp_path / "v.csv", FOS_FILE) == expected
    assert not list(tmp_path.glob("*.fai")) and not list(FOS_FILE.parent.glob("*.fai"))
    (tmp_path / "cut.bcf").write_bytes((tmp_path / "v.bcf").read_bytes()[:-60])
    with pytest.raises(BadInput, match=r"cut\.bcf: .* cut off"):
        deltas(tmp_path / "cut.bcf", FOS_FILE)


def test_an_index_that_is_out_of_date_is_not_trusted(tmp_path):
    path = tmp_path / "g.fa"
    path.write_text(">a\nACGT\nAC\n>b\nGGGG\n")
    pysam.faidx(str(path))
    path.write_text(">a one\nACGTAC\n>b two\nTTTT\n")
    assert open_genome(str(path), None).bases("b", -1, 5) == "NTTTTN"


@pytest.mark.parametrize(
    ("variants", "message"),
    [
        ([("1", at + 7, FOS[at - 1], "A") for at in range(100, 140)], "build is probably wrong"),
        ([("NC_1", at, "A", "C") for at in range(1, 9)], "none of its contigs"),
    ],
)
def test_a_file_for_another_genome_is_refused(score, folder, tmp_path, variants, message):
    with pytest.raises(BadInput, match=message):
        score("splice-variants", vcf(tmp_path / "v.vcf", *variants), reference=str(folder / "g.fa"))


@given(st.sampled_from(["\t", " "]), st.sampled_from(["\n", "\r\n", "\n\n"]), st.booleans())
def test_a_vcf_as_people_type_it(folder, separator, ending, headed):
    text = HEADER * headed + "1\t5\trs1\tA\tC\n2\t6\t.\tG\tT\t.\t.\tDP=3\n"
    (folder / "typed.vcf").write_text(text.replace("\t", separator).replace("\n", ending))
    records = list(read_vcf(Source.of(folder / "typed.vcf")))
    assert [(x.id, x.fields["alt"]) for x in records] == [("rs1", "C"), ("2:6", "T")]
    assert [x.saved.cells[0][1].cells[7] for x in records] == [".", "DP=3"]


def test_a_server_takes_registered_references_and_no_paths(server, tmp_path):
    there = {"HEXAD_HOME": str(server.home)}
    copy = shutil.copy(FOS_FILE, tmp_path)
    added = hexad("references", "add", "fos", copy, GTF, **there)
    assert json.loads(added.out)[0]["bases"] == len(FOS)
    (tmp_path / "fos.fa").unlink()
    assert "fos is taken" in hexad("references", "add", "fos", FOS_FILE, **there).err
    command = "score", "splice-variants", VCF, "--format", "vcf", "--set", "reference=fos"
    remote = hexad(*command, "--url", server.url)
    assert remote.out == hexad(*command, **there).out and b"|FOS|" in remote.out

    def post(**options):
        inputs = [{"chrom": "FOS", "pos": 2035, "ref": "G", "alt": "A"}]
        body = {"inputs": inputs, "options": options}
        return server.http.post("/v1/models/splice-variants/predict", json=body)

    assert post(reference="fos").json()["results"][0]["alleles"][0]["delta"] > 0.7
    for named in ({"reference": str(FOS_FILE)}, {"reference": "fos", "annotation": str(GTF)}):
        assert post(**named).status_code == 400 and "opens no paths" in post(**named).text
    hexad("references", "remove", "fos", **there)
    assert post(reference="fos").status_code == 400
    assert lines(hexad("references", **there).out) == [[]]
