import gzip
import textwrap
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexad.errors import BadInput
from hexad.files import Source
from hexad_splice import dna
from hexad_splice.formats import fasta


def read(folder, content):
    (folder / "in.fa").write_bytes(content if isinstance(content, bytes) else content.encode())
    records = fasta.read_sequences(Source.of(folder / "in.fa"))
    return [(record.id, record.fields.get("sequence")) for record in records]


records = st.lists(
    st.tuples(
        st.text("abc1|.", min_size=1, max_size=8), st.text("ACGTn", min_size=1, max_size=150)
    ),
    min_size=1,
    max_size=5,
)


@given(
    records, st.integers(1, 200), st.sampled_from(["\n", "\r\n", "\r", " \n\n"]), st.integers(1, 90)
)
def test_fasta_reads_the_same_whatever_its_lines_and_our_blocks(
    tmp_path_factory, given, width, newline, block
):
    lines = [
        line for name, bases in given for line in (f">{name} a > b", *textwrap.wrap(bases, width))
    ]
    with patch.object(fasta, "BLOCK", block):
        assert (
            read(tmp_path_factory.mktemp("fa"), "\ufeff" + newline + newline.join(lines)) == given
        )


@given(records, st.integers(1, 200), st.sampled_from("@+I>"))
def test_fastq_qualities_are_never_taken_for_headers(tmp_path_factory, given, width, quality):
    def wrapped(text):
        return textwrap.fill(text, width)

    text = "".join(
        f"@{name} x\n{wrapped(bases)}\n+\n{wrapped(quality * len(bases))}\n"
        for name, bases in given
    )
    assert read(tmp_path_factory.mktemp("fq"), text) == given


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("acgt acgt\nACGT", [("in", "acgtacgtACGT")]),
        ("; comment\n> a\nAC\n\ufeff>b\n>c\nGT", [("a", "AC"), ("b", ""), ("c", "GT")]),
        (gzip.compress(b">a\nAC") + gzip.compress(b"GT\n") + gzip.compress(b""), [("a", "ACGT")]),
        (
            "@a\nACGT\n+\nII\n@bbbb\nAC\n+\nII\n@c\nACG\n",
            [("a", None), ("bbbb", "AC"), ("c", None)],
        ),
        ("\n \n", []),
    ],
)
def test_odd_files(tmp_path, content, expected):
    assert read(tmp_path, content) == expected


def test_a_stray_fastq_line_is_named(tmp_path):
    with pytest.raises(BadInput, match=r"in\.fa: line 5 should start a FASTQ record"):
        read(tmp_path, "@a\nAC\n+\nII\nAC\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MKVLA", "'L' at position 4.*protein"),
        ("AC-GT", "'-' at position 3"),
        ("Aé", "'é'"),
        (" ", "no bases"),
    ],
)
def test_what_is_not_dna_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        dna.checked(text)
