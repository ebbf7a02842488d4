"""Variants as people write them, placed on invented genes and on FOS."""

import json
import random

import pysam
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hexad.errors import BadInput
from hexad.files import Source
from hexad_splice.formats import hgvs
from hexad_splice.formats.variant_list import read_variants
from hexad_splice.variants.annotation import GENES, Annotation, write_annotation
from hexad_splice.variants.genome import Genome
from hexad_splice.variants.locate import located
from hexad_splice.variants.schemas import Variant, VariantInput
from support import FOS_FILE, ROOT, hexad, lines, reverse_complement

LIST, GTF = (ROOT / "examples" / "splice" / name for name in ("fos.txt", "fos.gtf"))

# A gene with an intron in each UTR and one in its CDS, and the c. position of each of its bases.
_random = random.Random(0)


def _bases(count):
    return "".join(_random.choices("ACGT", k=count))


def _intron(before, after):
    names = [f"{before}+{n}" for n in range(1, 21)] + [f"{after}-{n}" for n in range(20, 0, -1)]
    return f"GT{_bases(36)}AG", names


def _run(bases, first, mark=""):
    return bases, [f"{mark}{first + n}" for n in range(len(bases))]


_PARTS = [
    *(_run(_bases(10), -25), _run(_bases(10), -15), _intron(-6, -5), _run(_bases(5), -5)),
    *(_run("ATGAAAAAAC", 1), _intron(10, 11), _run("CTGCACACACCTAA", 11)),
    *(_run(_bases(4), 1, "*"), _intron("*4", "*5"), _run(_bases(20), 5, "*")),
]
GENE = "".join(bases for bases, _ in _PARTS)
NAMES = [name for _, names in _PARTS for name in names]
EXONS = [("-15", "-6"), ("-5", "10"), ("11", "*4"), ("*5", "*14")]


def rows(contig, name, strand, stop_codon=True, more=""):
    parts = [("exon", *x) for x in EXONS] + [("CDS", "1", "10"), ("CDS", "11", "21")]
    for feature, *ends in parts + [("stop_codon", "22", "24")] * stop_codon:
        start, end = sorted(
            NAMES.index(x) + 1 if strand == "+" else len(GENE) - NAMES.index(x) for x in ends
        )
        attributes = f'gene_id "G{contig}"; transcript_id "{name}"; {more}'
        yield f"{contig}\t.\t{feature}\t{start}\t{end}\t.\t{strand}\t.\t{attributes}\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("genes")
    contigs = {"chr1": GENE, "chr2": reverse_complement(GENE), "chrX": GENE, "chrY": GENE}
    (folder / "g.fa").write_text("".join(f">{name}\n{x}\n" for name, x in contigs.items()))
    pysam.faidx(str(folder / "g.fa"))
    gapped = 'note "The RefSeq transcript has 1 frameshift compared to this genomic sequence";'
    mane = 'tag "MANE Select"; db_xref "Ensembl:ENST01.7";'
    annotation = [
        *rows("chr1", "NM_1.2", "+", more=mane),
        *rows("chr1", "NM_5.1", "+", more=gapped),
        *rows("chr2", "NM_2.3", "-", stop_codon=False),
        *rows("chrY", "NM_3.1_1", "+"),
        *rows("chrX", "NM_3.1", "+"),
        *rows("chr1", "NM_6.1", "+"),
        *rows("chr1", "NM_6.2", "+"),
        'chr1\t.\texon\t1\t2\t.\t+\t.\tgene_id "Gchr1"; transcript_id "NM_6.2";\n',
        'chr2\t.\texon\t5\t60\t.\t+\t.\tgene_id "Gchr2"; transcript_id "NR_4.1";\n',
    ]
    (folder / "g.gtf").write_text("".join(annotation))
    write_annotation(folder, Source.of(folder / "g.gtf"))
    return folder


@pytest.fixture(scope="module")
def locate(folder):
    genome = Genome(folder / "g.fa", Annotation(folder))
    return lambda text: located(genome, VariantInput.model_validate({"variant": text}))


@pytest.fixture(scope="module")
def place(locate):
    def unnoted(text):
        variant, notes = locate(text)
        assert not notes
        return variant

    return unnoted


@settings(max_examples=400, derandomize=True)
@given(
    st.integers(0, len(GENE) - 7),
    st.integers(1, 6),
    st.sampled_from([">", "del", "dup", "ins", "delins", "inv"]),
    st.text("ACGT", min_size=1, max_size=4),
    st.sampled_from(["NM_1.2:c.", "NM_2(Gchr2):c.", "NC_000001.11:g."]),
    st.booleans(),
)
def test_hgvs_gives_the_sequence_that_it_describes(place, start, size, kind, new, prefix, spelt):
    end = start + {">": 1, "ins": 2}.get(kind, size)
    old, names = GENE[start:end], NAMES if "c." in prefix else range(1, len(GENE) + 1)
    change, result = {
        ">": (f"{old}>{new[0]}", new[0]),
        "del": (f"del{old * spelt}", ""),
        "dup": (f"dup{old * spelt}", old * 2),
        "ins": (f"ins{new}", old[0] + new + old[-1]),
        "delins": (f"del{old * spelt}ins{new}", new),
        "inv": ("inv", reverse_complement(old)),
    }[kind]
    span = f"{names[start]}_{names[end - 1]}" if end - start > 1 else names[start]
    found = place(f"{prefix}{span}{change}")
    turn = reverse_complement if found.chrom == "chr2" else str
    before, ref, after = (
        turn(GENE)[: found.pos - 1],
        turn(GENE)[found.pos - 1 :][: len(found.ref)],
        turn(GENE)[found.pos - 1 + len(found.ref) :],
    )
    assert ref == found.ref
    assert turn(before + found.alt + after) == GENE[:start] + result + GENE[end:]
    left_aligned = found.ref[-1] != found.alt[-1] or found.pos == 1
    assert left_aligned or found.ref == found.alt


DONOR = NAMES.index("10+1") + 1


@pytest.mark.parametrize(
    "text",
    [
        *(f"1-{DONOR}-G-A", f"chr1:{DONOR} G>A", f"chr1:{DONOR}:G:A", f"1 {DONOR} g a"),
        *(f"chr1_{DONOR}_G/A", f'"chr1:{DONOR}G>A",', f"NC_000001.11:g.{DONOR}G>A"),
        *(f"NC_000001.11:{DONOR - 1}:G:A", f"NC_000001.11:{DONOR}:G:A"),  # SPDI, and from 1
        *("NM_1:c.10+1G>A", "nm_1.2:c.11\u221240g>a", "NM_1.2(Gchr1):c.10+1G>A (p.?)"),
        *("NC_000001.11(NM_1.2):c.10+1G>A", "NM_1.2: c.10 + 1 G > A", "Gchr1 c.10+1G>A"),
        *("ENST01.7:c.10+1G>A", "NM_1:n.25+1G>A"),
    ],
)
def test_every_spelling_is_one_variant(place, text):
    assert place(text) == Variant(chrom="chr1", pos=DONOR, ref="G", alt="A")


@pytest.mark.parametrize(
    ("text", "exact", "note"),
    [
        ("NM_1.1:c.10+1G>A", "NM_1.2", "on NM_1.2, as the annotation lacks NM_1.1. An exon ends"),
        ("NM_1.1:n.25+1G>A", "NM_1.2", "An exon ends"),
        ("NM_2.4:c.1A>G", "NM_2.3", "may by chance"),
        ("ENST01.6:c.4del", "ENST01.7", "on ENST01.7, as the annotation lacks ENST01.6. Nothing"),
        ("NM_6.3:c.10+1G>A", "NM_6.1", "on NM_6.1 and NM_6.2,"),
    ],
)
def test_another_version_stands_in_with_a_note(locate, place, text, exact, note):
    variant, (found,) = locate(text)
    assert variant == place(f"{exact}:{text.partition(':')[2]}") and note in found


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "txt", "vcf", "bcf"])
def test_each_format_tells_of_another_version(tmp_path, suffix):
    out = tmp_path / f"out.{suffix}"
    options = "--set", f"reference={FOS_FILE}", "--set", f"annotation={GTF}"
    names = b"FOS.1:c.393+1G>A\nFOS.2:c.393+1G>A\n"
    assert hexad("score", "splice-variants", "-", "-o", out, *options, stdin=names).status == 0
    if suffix in ("vcf", "bcf"):
        with pysam.VariantFile(str(out)) as file:
            assert file.header.info["Hexad_note"].description.startswith("What was assumed")
            text = "".join(map(str, file)).replace("_", " ")
    else:
        text = out.read_text()
    assert text.count("Placed on") == text.count("the annotation lacks FOS.2") == 1


def test_unspliced_and_pseudoautosomal_transcripts(place):
    assert (place("NR_4:n.2delinsNN").pos, place("NM_3.1:c.1A>G").chrom) == (6, "chrX")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rs80359", "not a variant in a known form"),
        ("c.10+1G>A", "needs its transcript"),
        ("NM_1:c.(10+1_11-1)_(24_?)del", "exact positions"),
        ("NM_1:c.0A>G", "count from 1"),
        ("chr1:g.5+1A>G", "need c. on a transcript"),
        ("chr9:g.5del", "no 'chr9'"),
        ("chr1:g.999del", "outside chr1"),
        ("NM_9.1(Gchr1):c.1A>G", "has no 'NM_9.1' on this reference, though it has NM_1.2"),
        ("NM_1.1:c.1C>G", "has NM_1.2, not NM_1.1, .* has A there on this reference, not C"),
        ("NM_1.1:c.9+1G>A", "has NM_1.2, not NM_1.1, .* no intron of NM_1.2 lies after 9"),
        ("NM_1.1:n.16A>G", "often moves between versions"),
        ("NM_6.3:n.25+1G>A", "may be any of 2"),
        ("Gchr2:c.1A>G", "may be any of 2"),
        ("NM_5:c.1A>G", "with gaps"),
        ("NR_4:c.1A>G", "no CDS"),
        ("NM_2:c.1C>G", "NM_2.3 has A there on this reference, not C"),
        ("NM_2:c.9+1G>A", "no intron of NM_2.3 lies after 9"),
        ("NM_2:c.10+41del", "has 40 bases"),
        ("NM_2:c.25del", "numbered up to 24"),
        ("NM_2:c.5_3del", "runs backwards"),
        ("NM_2:c.3_5del2", "has 3 bases, not 2"),
        ("NM_2:c.3_5insA", "adjacent"),
        (f"NC_000001.11:{NAMES.index('5') + 1}:A:C", "if this is SPDI"),
    ],
)
def test_what_cannot_be_placed_says_why(place, text, message):
    with pytest.raises(BadInput, match=message):
        place(text)


_TOKENS = ["NM_1", "chr2", ":", "c.", "g.", "-", "+", "*", "_", "10", "9" * 13, "G", ">", " ", "("]


@settings(max_examples=300, derandomize=True)
@given(
    st.sampled_from(["", "NM_2:c.", "1:g.1", "NR_4:n.1", "1-"]),
    st.lists(st.sampled_from([*_TOKENS, "del", "ins", "dup", "\u0661"]), min_size=1, max_size=7),
)
def test_any_text_is_placed_or_refused(place, start, tokens):
    try:
        found = place(start + "".join(tokens))
    except BadInput as error:
        assert ";" in str(error) or "needs" in str(error)
    else:
        assert found.ref and found.alt


def test_long_text_is_refused_before_it_is_parsed():
    with pytest.raises(BadInput, match="one on each line"):
        hgvs.parse("1-5-A-" + "C" * hgvs.LONGEST)


def test_a_reference_of_the_first_release_takes_all_but_transcripts(folder, tmp_path):
    (tmp_path / GENES).write_text('{"1":[[10,180,"+","OLD"]]}')
    genome = Genome(folder / "g.fa", Annotation(tmp_path))
    assert genome.genes("chr1", 20, 21) == [(10, 180, "+", "OLD", ())]
    variant, _ = located(genome, VariantInput.model_validate({"variant": "1:g.30dup"}))
    assert variant.chrom == "chr1"
    with pytest.raises(BadInput, match="add it again"):
        located(genome, VariantInput.model_validate({"variant": "NM_1:c.1A>G"}))


@pytest.mark.parametrize(
    "text",
    [
        "1-5-A-C\nchr2 6 G > T\n",
        "\ufeffVariant\r\n\r\n 1-5-A-C \r\n# from the panel\r\nchr2 6 G > T",
        "Panel of May\nsample\tVariant\np1\t1-5-A-C\np2\tchr2 6 G > T\n",
    ],
)
def test_a_text_file_may_be_a_list_or_a_table(tmp_path, text):
    (tmp_path / "v.txt").write_text(text, newline="")
    records = read_variants(Source.of(tmp_path / "v.txt"))
    assert [x.fields["variant"] for x in records] == ["1-5-A-C", "chr2 6 G > T"]


def test_coordinates_come_before_a_variant_column():
    fields = {"chrom": "1", "pos": 5, "ref": "A", "alt": "C"}
    assert vars(VariantInput.model_validate(fields | {"variant": "the first"})) == fields


def test_lists_tables_and_json_score_alike_here_and_on_a_server(server, tmp_path):
    there = {"HEXAD_HOME": str(server.home)}
    hexad("references", "add", "pasted", FOS_FILE, GTF, **there)
    texts = [*LIST.read_text().splitlines(), "FOS.1:c.392+1G>A"]
    command = "score", "splice-variants", "--set", "reference=pasted"
    piped = hexad(*command, "-", stdin="\n".join(texts).encode(), **there)
    *scored, failed = lines(piped.out)
    assert piped.status == 1 and "no intron" in failed["error"]["message"]
    assert [x["pos"] for x in scored] == [2035, 2578, 2462, 2035, 2464]
    assert scored[3]["alleles"][0]["donor_loss"] > 0.7

    def post(form="json", **body):
        return server.http.post(f"/v1/models/splice-variants/predict?format={form}", **body)

    options = {"reference": "pasted"}
    body = {"inputs": [{"id": x, "variant": x} for x in texts], "options": options}
    table = "id,variant\n" + "".join(f"{x},{x}\n" for x in texts)
    upload = {"files": {"files": ("v.csv", table)}, "data": {"options": json.dumps(options)}}
    assert post(json=body).json()["results"][:-1] == scored == post(**upload).json()["results"][:-1]
    for form in ("vcf", "bcf"):
        (tmp_path / "out").write_bytes(post(form, json=body).content)
        with pysam.VariantFile(str(tmp_path / "out")) as file:
            assert "no intron" in str(file.header)
            found = [(x.pos, x.ref, x.info["Hexad"][0].split("|")[1]) for x in file]
        assert found == [(x["pos"], x["ref"], "FOS") for x in scored]
    tensor = {"name": "variant", "datatype": "BYTES", "shape": [5], "data": texts[:-1]}
    call = {"inputs": [tensor], "parameters": options, "outputs": [{"name": "pos"}]}
    answer = server.http.post("/v2/models/splice-variants/infer", json=call).json()
    assert answer["outputs"][0]["data"] == [x["pos"] for x in scored]
    assert post("png", json=body).content.startswith(b"\x89PNG")
    upload["files"] = {"files": ("none.vcf", "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\n")}
    assert post(**upload).json()["results"] == []
    assert post("vcf", **upload).text.endswith("\tALT\tQUAL\tFILTER\tINFO\n")
    hexad("references", "remove", "pasted", **there)
