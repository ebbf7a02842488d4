"""The shipped window and exon classifiers."""

import json

import pytest

from hexad.errors import BadInput
from support import FOS, FOS_FILE, ROOT, reverse_complement

EXAMPLES = ROOT / "examples" / "splice"
DONOR, ACCEPTOR, DECOY = 2034, 2463, FOS.index("GT", 2200)


@pytest.fixture
def results(score, tmp_path):
    def run(model, *sequences, **options):
        path = tmp_path / "in.jsonl"
        path.write_text("".join(json.dumps({"sequence": x}) + "\n" for x in sequences))
        return score(model, path, **options)

    return run


@pytest.mark.parametrize("length", [140, 141, 400, 3001])
def test_windows_of_any_length(results, length):
    windows = [FOS[at - length // 2 :][:length] for at in (DONOR, ACCEPTOR, DECOY)]
    found = [x.output for x in results("splice-window", *windows)]
    assert [x.label for x in found] == ["donor", "acceptor", "none"]
    assert all(sum(x.scores.values()) == pytest.approx(1) and not x.embedding for x in found)
    (alone,) = results("splice-window", windows[1].lower().replace("t", "u"), embedding=True)
    assert alone.output.scores == pytest.approx(found[1].scores, abs=1e-4)
    assert len(alone.output.embedding) == 64


def test_a_window_that_is_off_centre_says_where_its_candidate_is(results):
    window = FOS[ACCEPTOR - 72 :][:140]
    bad, good = results("splice-window", window, FOS[DONOR - 70 :][:140])
    assert "the nearest is AG at position 73, 2 to the right" in str(bad.error) and good.output
    assert results("splice-window", window, position=73)[0].output.label == "acceptor"


def test_exons_come_as_sequences_on_either_strand_or_as_places(results, score, tmp_path):
    exon = FOS[2465 - 75 : 2573 + 75]
    plus, minus, shifted = results("exon-class", exon, reverse_complement(exon), exon[1:])
    assert list(plus.output.scores) == ["constitutive", "cassette", "alt3", "alt5"]
    assert minus.output.scores == pytest.approx(plus.output.scores, abs=1e-4)
    assert "between GT and GT, not AG" in str(shifted.error)
    (tmp_path / "12.bed").write_text("FOS 888 3329 x 0 + 0 0 0 4 141,252,108,642, 0,894,1577,1799,")
    for path in (EXAMPLES / "exons.bed", EXAMPLES / "fos.gtf", tmp_path / "12.bed"):
        _, second = score("exon-class", path, reference=str(FOS_FILE))
        assert second.output.scores == pytest.approx(plus.output.scores, abs=1e-4)
    with pytest.raises(BadInput, match="add --set reference"):
        score("exon-class", EXAMPLES / "exons.bed")


def test_a_rival_acceptor_three_bases_on_makes_alt3_likelier(results):
    before, exon, after = FOS[2390:2465], FOS[2468:2573], FOS[2573:2648]
    plain, rivalled = results("exon-class", *(before + x + exon + after for x in ("GCC", "CAG")))
    assert rivalled.output.label == "alt3"
    assert rivalled.output.scores["alt3"] > 2 * plain.output.scores["alt3"]
