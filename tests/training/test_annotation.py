import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexad.errors import BadInput
from hexad.files import Source
from hexad_splice.formats.gtf import read_transcripts


def read(folder, text):
    (folder / "a.gff").write_text(text, newline="")
    return read_transcripts(Source.of(folder / "a.gff"))


@given(
    st.lists(st.integers(1, 500), min_size=4, max_size=12),
    st.sampled_from("+-"),
    st.sampled_from(["exon", "Exon", "CDS"]),
    st.sampled_from(['gene_id "g"; transcript_id "t";', "ID=e;Parent=t", "transcript_id t"]),
    st.sampled_from(["\n", "\r\n\r\n"]),
    st.randoms(),
)
def test_gtf_and_gff3_give_the_same_exons_in_any_order(
    tmp_path_factory, steps, strand, feature, attributes, newline, random
):
    edges = [sum(steps[: n + 1]) for n in range(len(steps))]
    exons = tuple(zip(edges[::2], edges[1::2], strict=False))
    rows = [f"c\t.\t{feature}\t{a + 1}\t{b}\t.\t{strand}\t.\t{attributes}" for a, b in exons]
    random.shuffle(rows)
    text = newline.join(
        ["\ufeff##gff-version 3", "c\t.\tgene\t1\t9\t.\t+\t.\tID=g", *rows, "##FASTA", ">c"]
    )
    (found,) = read(tmp_path_factory.mktemp("gff"), text)
    assert (found.record, found.strand, found.exons) == ("c", strand, exons)


def test_shared_exons_and_transcripts_given_only_by_their_parts(tmp_path):
    rows = [
        ("exon", 1, 10, "a,b"),
        ("exon", 21, 30, "a"),
        ("CDS", 24, 26, "a"),
        ("exon", 41, 50, "b"),
    ]
    rows += [("five_prime_UTR", 1, 5, "c"), ("CDS", 6, 10, "c"), ("CDS", 61, 70, "c")]
    text = "".join(f"c\t.\t{kind}\t{a}\t{b}\t.\t+\t.\tParent={to}\n" for kind, a, b, to in rows)
    assert sorted(t.exons for t in read(tmp_path, text)) == [
        ((0, 10), (n, n + 10)) for n in (20, 40, 60)
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("c\t1\t5\n", "line 1 has 3 columns"),
        ("#\nc\t.\texon\t0\t5\t.\t+\t.\tParent=t\n", "line 2: 0 to 5"),
        ("c\t.\texon\t1\t5\t.\t+\t.\tID=e\n", "needs a transcript_id or a Parent"),
        ("c\t.\texon\t1\t5\t.\t+\t.\tParent=t\n", "no transcript has two exons"),
    ],
)
def test_errors(tmp_path, text, message):
    with pytest.raises(BadInput, match=f"a.gff: .*{message}"):
        read(tmp_path, text)
