"""What the annotation adds to variant scores: lost sites, consequences and the mask."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hexad.errors import BadInput
from hexad.models.loaded import Model
from hexad.models.store import Store
from hexad_splice.variants.schemas import CHANGES, Variant
from support import FOS, reverse_complement

EXONS = [(889, 1029), (1783, 2034), (2466, 2573), (2688, 3329)]
JUNCTIONS = [1029, 1782, 2034, 2465, 2573, 2687]  # the base before each, from 1
# Intron 2 as AT-AC, and a copy of exon 3 with a broken donor in the middle of intron 1.
ATAC = FOS[:2034] + "AT" + FOS[2036:2463] + "AC" + FOS[2465:]
DORMANT = FOS[:1300] + FOS[2395:2573] + "AT" + FOS[2575:2640] + FOS[1545:]
# Exon 3 with 400 more bases, and an enhancer in its middle at 2721.
ENHANCER = "GAAGAAGACGAAGAAGAC"
LONG = FOS[:2520] + FOS[2800:3000] + ENHANCER + FOS[3018:3200] + FOS[2520:]
CONTIGS = {"plus": FOS, "atac": ATAC, "dormant": DORMANT, "utr": FOS, "long": LONG}


def gtf_rows(contig, name, exons, strand="+", feature="exon", tags=""):
    for start, end in exons:
        if strand == "-":
            start, end = len(FOS) + 1 - end, len(FOS) + 1 - start
        fields = f'gene_id "{contig}"; transcript_id "{name}";{tags}'
        yield f"{contig}\t.\t{feature}\t{start}\t{end}\t.\t{strand}\t.\t{fields}\n"


@pytest.fixture(scope="module")
def score_one(tmp_path_factory):
    """Replaces `size` bases from `pos`; with `mirror`, on the gene's reverse complement."""
    folder = tmp_path_factory.mktemp("mirrored")
    texts = CONTIGS | {"minus": reverse_complement(FOS)}
    (folder / "g.fa").write_text("".join(f">{name}\n{text}\n" for name, text in texts.items()))
    rows = [row for name in ("plus", "atac", "dormant") for row in gtf_rows(name, "T", EXONS)]
    rows += gtf_rows("minus", "T", EXONS, "-")
    rows += gtf_rows("long", "T", [*EXONS[:2], (2466, 2973), (3088, 3729)])
    rows += gtf_rows("utr", "long", EXONS)
    for feature, spans in (("exon", [EXONS[0], *EXONS[2:]]), ("CDS", [(2700, 3329)])):
        rows += gtf_rows("utr", "mane", spans, feature=feature, tags=' tag "MANE_Select";')
    (folder / "g.gtf").write_text("".join(rows))
    task = Model(Store().open("splice-variants")).task

    def run(pos, size, alt, contig="plus", mirror=False, annotated=True, **given):
        ref = CONTIGS[contig][pos - 1 :][:size]
        if mirror:
            contig, pos = "minus", len(FOS) + 2 - pos - size
            ref, alt = reverse_complement(ref), reverse_complement(alt)
        given |= {"reference": str(folder / "g.fa")}
        given |= {"annotation": str(folder / "g.gtf")} if annotated else {}
        variant = Variant(chrom=contig, pos=pos, ref=ref, alt=alt)
        options = task.options.parse(given, local=True)
        return task.predict([variant], options, lambda _: None)[0].alleles[0]

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEXAD_CACHE", str(folder / "cache"))
        yield run


@st.composite
def near_junctions(draw):
    """Substitutions, deletions, insertions, duplications and complex alleles."""
    pos = draw(st.sampled_from(JUNCTIONS)) + draw(st.integers(-8, 5))
    size = draw(st.sampled_from([1, 1, 2, 3, 6, 13, 130]))
    ref, new = FOS[pos - 1 :][:size], draw(st.text("ACGT", min_size=1, max_size=8))
    return pos, size, draw(st.sampled_from([(new * 130)[:size], ref[0], ref + new, ref * 2, new]))


@settings(max_examples=80, deadline=None)
@given(near_junctions(), st.booleans(), st.sampled_from([2, 500]))
def test_every_kind_of_allele_scores_as_its_mirror_image(score_one, change, annotated, distance):
    def told(allele):
        events = [(x.kind, x.exons, x.bases, x.frameshift) for x in allele.consequences]
        return [getattr(allele, x) for x in CHANGES], allele.annotated_site_lost, events

    given = {"annotated": annotated, "distance": distance}
    plus, minus = (score_one(*change, mirror=x, **given) for x in (False, True))
    assert told(plus) == told(minus)


@pytest.mark.parametrize("change", [(2465, 1, "GG"), (2464, 5, FOS[2463:2468] * 2)])
def test_a_duplication_that_leaves_the_acceptor_in_place_is_no_loss(score_one, change):
    found = score_one(*change)
    assert found.delta < 0.5 and found.annotated_site_lost is False


def test_a_donor_that_an_indel_moves_is_not_also_a_gain(score_one):
    duplicated, deleted = score_one(2035, 1, "GG"), score_one(2034, 2, "G")
    assert max(duplicated.donor_gain, deleted.donor_gain) < 0.2
    assert events(deleted)[0][:4] == ("cryptic_site", [2], -1, True)


@pytest.mark.parametrize("contig", ["plus", "atac"])
def test_each_outer_base_of_an_annotated_intron_is_a_marked_loss(score_one, contig):
    for at, name in zip(JUNCTIONS, ["donor_loss", "acceptor_loss"] * 3, strict=True):
        for pos in (at + 1, at + 2) if name == "donor_loss" else (at - 1, at):
            found = score_one(pos, 1, "G" if CONTIGS[contig][pos - 1] == "C" else "C", contig)
            assert found.annotated_site_lost and getattr(found, name) >= 0.5
    assert score_one(2035, 1, "C", contig, annotated=False).annotated_site_lost is None


def events(allele):
    return [(x.kind, x.exons, x.bases, x.frameshift, x.start, x.end) for x in allele.consequences]


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize(
    ("change", "kind", "exons", "bases", "span"),
    [
        ((2574, 1, "A"), "exon_skipping", [3], -108, (2466, 2573)),
        ((2574, 1, "A"), "intron_retention", [3, 4], 114, (2574, 2687)),
        ((1030, 1, "A"), "intron_retention", [1, 2], 753, (1030, 1782)),
        ((2453, 2, "AG"), "cryptic_site", [3], 11, (2455, 2465)),
        ((2034, 432, "G"), "intron_retention", [2, 3], 0, (2035, 2465)),
        ((2400, 251, FOS[2399:2650] + FOS[2400:2650]), "pseudo_exon", [3, 4], 108, (2466, 2573)),
        ((1700, 920, FOS[1699]), "exon_skipping", [2, 3], -360, (1783, 2573)),
    ],
)
def test_consequences_name_the_bases(score_one, mirror, change, kind, exons, bases, span):
    span = [len(FOS) + 1 - at for at in span[::-1]] if mirror else span
    assert (kind, exons, bases, bases % 3 != 0, *span) in events(score_one(*change, mirror=mirror))


def test_a_new_donor_deep_in_an_intron_opens_a_pseudo_exon(score_one):
    found = score_one(1479, 1, "G", "dormant")
    assert found.donor_gain > 0.2 and found.annotated_site_lost is False
    assert events(found)[0] == ("pseudo_exon", [1, 2], 108, False, 1371, 1478)


def test_a_silencer_in_the_middle_of_a_long_exon_weakens_it(score_one):
    silenced, enhanced = (
        score_one(2721, len(ENHANCER), x, "long")
        for x in ("TTTAGGGTTTTTAGGGTT", "GACGAAGACGACGAAGAA")
    )
    assert max(silenced.acceptor_loss, silenced.donor_loss) > 0.2 > enhanced.delta
    assert events(silenced)[0][:3] == ("exon_skipping", [3], -508)


def test_a_site_inside_an_insertion_says_where(score_one):
    found = score_one(2520, 1, FOS[2519] + "CCTCAGGTAAGTATCC")
    (site,) = (x for x in found.sites if x.inserted_base and x.alt > 0.2)
    inserted = found.consequences[0]
    assert (inserted.position, inserted.inserted_base) == (site.position, site.inserted_base)
    assert site.position + site.inserted_base == 2526 and inserted.bases == 2526 - 2573


def test_the_tagged_transcript_is_named_unless_only_another_has_the_site(score_one):
    shared, own = (score_one(pos, 1, "A", "utr").consequences for pos in (1030, 2035))
    assert {x.transcript for x in shared} == {"mane"} and {x.transcript for x in own} == {"long"}
    assert not any(x.frameshift for x in shared)  # its CDS starts in the last exon


def test_the_mask_keeps_losses_of_annotated_sites_and_gains_of_others(score_one):
    draw, hidden = random.Random(0), 0
    ends = [start for start, _ in EXONS], [end for _, end in EXONS]
    for _ in range(25):
        change = draw.choice(JUNCTIONS) + draw.randint(-6, 6), 1, draw.choice("ACGT")
        plain, masked = (score_one(*change, mask=x) for x in (False, True))
        for name in CHANGES:
            if at := getattr(masked, f"{name}_position"):
                assert (at in ends[name.startswith("donor")]) == name.endswith("loss")
            hidden += getattr(masked, name) < getattr(plain, name)
        assert masked.delta == max(getattr(masked, x) for x in CHANGES) <= plain.delta
    assert hidden
    with pytest.raises(BadInput, match="mask needs annotated exons"):
        score_one(2035, 1, "A", annotated=False, mask=True)
