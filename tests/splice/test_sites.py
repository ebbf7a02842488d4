import json
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.image import imread

from hexad.models.loaded import Model
from hexad.models.store import Store
from hexad.records import as_record
from hexad_splice.sites.task import EXAMPLE
from support import FOS, FOS_FILE, FOS_SITES, called, hexad, lines, reverse_complement


@pytest.fixture
def model():
    return Model(Store().open("splice-sites"))


def scan(model, *sequences, **options):
    """For each sequence, {(position, strand, kind): score}."""
    ((batch, _),) = model.batches(as_record({"sequence": s}, "test") for s in sequences)
    model.predict(batch, model.task.options(**{"min_score": 0} | options))
    return [{(s.position, s.strand, s.kind): s.score for s in r.output.sites} for r in batch]


def noise(seed, length):
    return "".join(np.random.default_rng(seed).choice(list("ACGT"), length))


def test_the_demo_gene_gets_its_annotated_sites_and_no_others():
    assert called(lines(hexad("score", "splice-sites", FOS_FILE).out)[0]) == FOS_SITES


def test_a_single_exon_with_short_flanks(model):
    assert set(scan(model, EXAMPLE, min_score=0.5)[0]) == {
        (101, "+", "acceptor"),
        (208, "+", "donor"),
    }


@pytest.mark.parametrize("unit", ["ACGT", "TTTCTTTCCAGGAAGAAGAAGGTGAGT"])
def test_only_the_ends_of_a_tandem_repeat_are_candidates(model, unit):
    (found,) = scan(model, FOS + unit * 5_000 + FOS)
    inner = range(len(FOS) + 200, len(FOS) + len(unit) * 5_000 - 200)
    assert not [at for at, _, _ in found if at in inner]
    assert found[2034, "+", "donor"] > 0.5


def test_a_gc_donor_is_called(model):
    changed = FOS[:2571] + "AGGCAAGT" + FOS[2579:]
    assert scan(model, changed)[0][2573, "+", "donor"] > 0.5


def test_the_reverse_complement_gives_the_mirrored_sites(model):
    forward, backward = scan(model, FOS, reverse_complement(FOS))
    other = {"+": "-", "-": "+"}
    mirrored = {
        (len(FOS) + 1 - at, other[strand], kind): p for (at, strand, kind), p in backward.items()
    }
    assert mirrored == pytest.approx(forward, abs=1e-4)
    assert scan(model, FOS, strand="-")[0] == pytest.approx(
        {k: p for k, p in forward.items() if k[1] == "-"}, abs=1e-4
    )


@pytest.mark.parametrize("piece", [1_501, 20_000, 77_777])
def test_where_a_sequence_is_cut_makes_no_difference(model, piece):
    sequence = "".join(
        noise(n, 9_000 + n) + (FOS if n % 2 else reverse_complement(FOS)) for n in range(8)
    )
    (whole,) = scan(model, sequence)
    model.task.scanner.piece = piece
    assert sum(score > 0.5 for score in whole.values()) >= 40
    assert scan(model, sequence)[0] == pytest.approx(whole, abs=1e-4)


def test_batch_mates_make_no_difference(model):
    sequences = [
        FOS[:1100],
        "A",
        FOS[1700:2600],
        "N" * 500,
        FOS,
        "AG",
        "GT",
        "CAGGT",
        FOS[2400:2480],
    ]
    for sequence, together in zip(sequences, scan(model, *sequences), strict=True):
        assert scan(model, sequence)[0] == pytest.approx(together, abs=1e-4)
        assert all(1 <= at <= len(sequence) for at, _, _ in together)


@pytest.mark.parametrize("count", [1, 2, 4_000])
def test_leading_ns_only_move_the_sites(model, count):
    plain, padded = scan(model, FOS, "N" * count + FOS + "N" * count, min_score=0.01)
    assert {(at - count, *rest): p for (at, *rest), p in padded.items()} == pytest.approx(
        plain, abs=1e-4
    )


def test_spelling_makes_no_difference(model):
    plain, rna = scan(model, FOS, FOS.lower().replace("t", "u"))
    assert rna == pytest.approx(plain, abs=1e-4)
    unknown, coded = scan(model, FOS[:1900] + "NNN" + FOS[1903:], FOS[:1900] + "Rys" + FOS[1903:])
    assert coded == pytest.approx(unknown, abs=1e-4)


def test_random_dna_has_few_sites(model):
    assert len(scan(model, noise(0, 200_000), min_score=0.5)[0]) < 20


def test_torch_and_onnx_runtime_agree(model):
    bundle = Store().open("splice-sites")
    weights = {
        name: c for name, c in bundle.manifest.checksums.items() if not name.endswith(".onnx")
    }
    on_torch = Model(
        replace(bundle, manifest=bundle.manifest.model_copy(update={"checksums": weights}))
    )
    assert "torch_graph" in on_torch.task.scanner.graphs["judge"].__qualname__
    sequence = noise(1, 20_000) + FOS
    assert scan(on_torch, sequence)[0] == pytest.approx(scan(model, sequence)[0], abs=1e-4)


def test_browser_formats_use_their_own_coordinates(tmp_path):
    given = [{"id": "my gene", "sequence": FOS}, {"id": "p", "sequence": "MEL"}]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, given)))

    def written(name):
        assert (
            hexad("score", "splice-sites", tmp_path / "in.jsonl", "-o", tmp_path / name).status == 1
        )
        *rows, failure = (tmp_path / name).read_text().splitlines()
        assert failure.startswith("# failed: in.jsonl, line 2")
        return [row.split("\t") for row in rows]

    bed, graph, gff = written("o.bed"), written("o.bedGraph"), written("o.gff3")
    assert bed[0][:4] + bed[0][5:] == ["my_gene", "1028", "1029", "donor", "+"]
    assert graph[0][:3] == bed[0][:3] and round(float(graph[0][3]) * 1000) == int(bed[0][4])
    assert gff[0] == ["##gff-version 3"] and len(gff) == len(bed) + 1 == 7
    assert gff[2][:5] == ["my%20gene", "Hexad", "three_prime_cis_splice_site", "1781", "1782"]


def test_the_plot_shows_the_sites(tmp_path):
    def ink(*options):
        done = hexad(
            "score",
            "splice-sites",
            "-",
            "-o",
            tmp_path / "p.png",
            *options,
            stdin=f">$\\x{{$\n{FOS}".encode(),
        )
        assert done.status == 0
        return (imread(tmp_path / "p.png")[..., :3] < 0.9).sum()

    assert ink() > ink("--set", "min_score=1", "--set", "strand=-") + 1_000
