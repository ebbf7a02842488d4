import io
import json
from dataclasses import replace
from itertools import pairwise

import cooler
import h5py
import hictkpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import find_peaks

from hexad.errors import BadInput
from hexad.files import Source
from hexad.scoring import train
from hexad_hic import plot
from hexad_hic.matrix import bands
from hexad_hic.matrix.bias import hichip_bias
from hexad_hic.tads import boundaries, quality, scanchip
from hexad_hic.tads.writers import WRITERS
from hexad_training.hic import agreement
from support.simulated_hic import RESOLUTION as R
from support.simulated_hic import pixels, series, write_cool

(MAP,), EDGES = series(contrasts=(2.5,))


def edges(result, size=R):
    assert result.output, result.error
    return sorted({at // size for x in result.output.domains for at in (x.start, x.end)})


def test_domains_are_found_whatever_the_depth_units_or_balancing(score, tmp_path):
    path = write_cool(tmp_path / "a.cool", MAP)
    cooler.balance_cooler(cooler.Cooler(str(path)), store=True, mad_max=0)
    scaled = write_cool(tmp_path / "scaled.cool", MAP * 3e-4)
    (deep,), _ = series(contrasts=(2.5,), depth=5000)
    results = score("hic-tads", path, scaled, write_cool(tmp_path / "deep.cool", deep))
    results += score("hic-tads", path, balance="Weight")
    assert [edges(result) for result in results] == [EDGES] * 4
    # Contacts within a domain are 2.5 times those between.
    assert np.median([x.score for x in results[2].output.domains]) == pytest.approx(0.6, abs=0.05)
    (missing,) = score("hic-tads", scaled, balance="weight")
    assert "stores no weights 'weight'; balance may be: true" in str(missing.error)


def test_a_map_with_no_domains_has_no_boundaries(score, tmp_path):
    (flat,), _ = series(600, (1,), depth=15)
    assert edges(score("hic-tads", write_cool(tmp_path / "flat.cool", flat))[0]) == [0, 600]


def test_gaps_tiny_contigs_and_regions(score, tmp_path):
    whole = np.pad(MAP, (0, 3), constant_values=4)
    gap = slice(EDGES[3], EDGES[4])
    whole[gap] = whole[:, gap] = whole[5] = whole[:, 5] = 0
    path = write_cool(tmp_path / "a.cool", whole, {"chr1": 160, "chrM": 3})
    (result,) = score("hic-tads", path)
    assert edges(result) == EDGES
    assert EDGES[3] * R not in [x.start for x in result.output.domains]
    assert result.output.notes == ["too short or too sparse for domains: chrM"]
    assert edges(score("hic-tads", path, region=f"1:{EDGES[4] * 40}k-")[0]) == EDGES[4:]
    assert "it has no chromosome '7'; it has chr1" in str(score("hic-tads", path, chrom=7)[0].error)


def written(name, results):
    WRITERS[name].write(results, out := io.BytesIO())
    return out.getvalue()


def test_a_region_is_a_view_of_its_chromosome_at_the_whole_maps_resolution(score, tmp_path):
    (weak,), _ = series(400, (1.5,), depth=6)
    weak[100:250, 100:250] *= 8
    cool, path = write_cool(tmp_path / "a.cool", weak), tmp_path / "a.mcool"
    cooler.zoomify_cooler(str(cool), str(path), [R, 2 * R], 10**6)
    (whole,), (part,) = score("hic-tads", path), score("hic-tads", path, region="1:4.5M-9.5M")
    assert part.output.domains == [
        x for x in whole.output.domains if x.end > 4.5e6 and x.start < 9.5e6
    ]
    assert part.output.boundaries == [
        x for x in whole.output.boundaries if 4.5e6 <= x.position <= 9.5e6
    ]
    assert len(part.output.boundaries) > 1
    assert set(written("bedgraph", [part]).splitlines()) < set(
        written("bedgraph", [whole]).splitlines()
    )


def test_a_captured_region_is_called_alone_and_an_empty_one_is_refused(score, tmp_path):
    whole = np.diag(np.ones(1400, int))
    whole[200:360, 200:360], whole[1300:] = MAP, 0
    path = write_cool(tmp_path / "a.cool", whole)
    (result,) = score("hic-tads", path, region="1:8M-14.4M")
    assert edges(result) == [200 + x for x in EDGES]
    assert "called on its own" in result.output.notes[0]
    assert "check the chromosome or region" in str(
        score("hic-tads", path, region="1:54M-")[0].error
    )


def test_boundaries_and_the_track_fit_the_domains(score, tmp_path):
    (strong,), _ = series(contrasts=(5,))
    (deep,), _ = series(contrasts=(2.5,), depth=3000)
    results = score(
        "hic-tads",
        *(write_cool(tmp_path / f"{n}.cool", x) for n, x in enumerate([MAP, strong, deep])),
    )
    assert [x.position // R for x in results[0].output.boundaries] == EDGES[1:-1]
    usual, stronger, deeper = (
        np.mean([(x.strength, x.sigmas) for x in y.output.boundaries], 0) for y in results
    )
    assert stronger[0] > 1.4 * usual[0]
    assert deeper[0] == pytest.approx(usual[0], rel=0.15)
    assert deeper[1] > 1.2 * usual[1]  # the domains' own edges count as some noise
    head, *rows = (x.split("\t") for x in written("bedgraph", results[2:]).decode().splitlines())
    assert head[0].startswith('track type=bedGraph name="2"')
    assert [x[:3] for x in rows] == [["chr1", str(n * R), str(n * R + R)] for n in range(160)]
    dips = find_peaks([-float(x[3]) for x in rows], prominence=0.5)[0]
    assert set(np.subtract(EDGES[1:-1], dips)) <= {0, 1}
    assert written("boundaries", results).startswith(f"chr1\t{EDGES[1] * R - R // 2}\t".encode())
    table = written("csv", results).decode().splitlines()
    assert table[0] == "id,resolution,notes,quality,chrom,start,end,score,error"
    assert len(table) == 1 + 3 * (len(EDGES) - 1)


def test_weights_divide_or_multiply_as_their_names_or_the_coverage_say(score, tmp_path):
    path, bias = write_cool(tmp_path / "a.cool", MAP), MAP.sum(0) / MAP.sum(0).mean()
    dividing, multiplying = ["KR", "GW_KR", "GW_SCALE", "INTER_VC", "vc_sqrt"], ["weight", "GW_ICE"]
    with h5py.File(path, "r+") as file:
        for name in [*dividing, *multiplying, "mine"]:
            file["bins"][name] = 1 / bias if name in multiplying else bias
    *named, unknown = (
        score("hic-tads", path, balance=x)[0].output for x in [*dividing, *multiplying, "mine"]
    )
    assert all(x.domains == unknown.domains and not x.notes for x in named)
    assert "their reciprocals were used" in unknown.notes[0]


def test_a_picture_says_what_it_leaves_out(score, tmp_path):
    long = write_cool(tmp_path / "a.cool", series(480, (2.5,))[0][0], {"chr1": 400, "chr2": 80})
    (result,), (whole,) = score("hic-tads", long), score("hic-tads", long, chrom="chr2")
    assert (
        "12 Mb of the 16 Mb with contacts in chr1, one of 2 chrom" in result.output.panels[0].part
    )
    assert not whole.output.panels[0].part
    failed = replace(whole, output=None, error=BadInput("b.cool: it is empty"))
    panels, failures, parts = plot.panels_of([failed, *[whole] * 45])
    assert (len(panels), failures) == (40, ["Failed: b.cool: it is empty"])
    assert parts == ["Only the first 40 of 45 maps are shown."]
    assert written("png", [failed]).startswith(b"\x89PNG")


def test_a_hic_file_of_many_chromosomes_gives_what_its_cooler_does(score, tmp_path):
    chroms, whole = {f"chr{n}": 160 for n in range(1, 7)}, np.kron(np.eye(6, dtype=int), MAP)
    writer = hictkpy.hic.FileWriter(tmp_path / "a.hic", {k: n * R for k, n in chroms.items()}, R)
    writer.add_pixels(pixels(whole))
    writer.finalize()
    hic, cool = score(
        "hic-tads", tmp_path / "a.hic", write_cool(tmp_path / "a.cool", whole, chroms)
    )
    assert edges(hic) == EDGES
    assert hic.output.domains == cool.output.domains


def test_a_sparse_map_names_a_resolution_that_serves(score, tmp_path):
    (thin,), _ = series(600, (3,), depth=0.4)
    path = write_cool(tmp_path / "thin.cool", thin, resolution=10_000)
    message = str(score("hic-tads", path)[0].error)
    assert message.startswith("thin.cool is too sparse for bins of 10 kb")
    lone = write_cool(tmp_path / "lone.cool", np.diag(np.arange(599) % 50 == 0, 1) * 1)
    assert "too sparse" in str(score("hic-tads", lone)[0].error)
    named = int(message.rpartition("resolution=")[2])
    assert score("hic-tads", path, resolution=named)[0].output.domains
    cooler.zoomify_cooler(str(path), str(tmp_path / "a.mcool"), [10_000, 100_000, 200_000], 10**6)
    assert score("hic-tads", tmp_path / "a.mcool")[0].output.resolution == 100_000


@pytest.mark.parametrize("clustering", ["dbscan", "K-means", "hdbscan"])
def test_scanchip_finds_blocks_across_tiles(score, tmp_path, clustering):
    cuts = [0, 14, 25, 41, 52, 70, 84, 106, 120, 135]
    block = np.searchsorted(cuts, np.arange(135), "right")
    matrix = np.where(block[:, None] == block, 50, 1) + np.random.default_rng(0).random((135, 135))
    (result,) = score("hic-tads", write_cool(tmp_path / "a.cool", matrix), clustering=clustering)
    assert edges(result) == cuts
    assert result.output.quality == pytest.approx(49, abs=0.1)


@given(st.integers(0, 999), st.floats(0.1, 4))
def test_peaks_are_those_that_scipy_finds(seed, least):
    walk = np.repeat(np.random.default_rng(seed).normal(size=80).cumsum(), 2)
    expected = find_peaks(walk, prominence=least)[0]
    assert boundaries.find_peaks(walk, least) == list(expected)
    slopes = np.interp(np.arange(480) / 6, np.arange(80), walk[::2])
    assert boundaries.find_peaks(slopes, least) == list(3 * expected)
    assert boundaries.find_peaks([0, 5, 0, 6, 0, 0, 5, 0], least) == [3, 6]


def test_each_kind_of_feature_reads_its_own_shape():
    matrix = np.arange(36).reshape(6, 6)
    assert list(scanchip.features(matrix, "l", 3)[1]) == [7, 8, 9, 7, 13, 19]
    assert list(scanchip.features(matrix, "l", 3)[5]) == [35, 34, 33, 35, 29, 23]
    assert list(scanchip.features(matrix, "square", 2)[1]) == [7, 8, 13, 14]
    assert list(scanchip.features(matrix, "cross", 3)[2]) == [13, 14, 15, 8, 14, 20]
    assert list(scanchip.features(matrix, "cross", 3)[0]) == [0, 1, 2, 0, 6, 12]


def test_quality_is_the_mean_within_less_the_mean_with_neighbours():
    domains = [range(9), range(12, 30), range(30, 41)]
    _, found = quality.measure(bands.from_dense(MAP, 60).astype("f4"), np.ones(160, "f4"), domains)
    within = MAP[12:30, 12:30][np.triu_indices(18, 1)].mean()
    assert found[1] == pytest.approx(within - MAP[12:30, np.r_[0:9, 30:41]].mean())


def test_the_hichip_normalisation_recovers_the_pull_down():
    random = np.random.default_rng(0)
    peaks = np.where(random.random(800) < 0.2, 4.0, 1)
    counts = random.poisson(bands.product(peaks, 50) * 3 / np.arange(1, 51)).astype("f4")
    found = hichip_bias(counts, np.ones(800, bool))
    assert found[peaks > 1].mean() / found[peaks == 1].mean() == pytest.approx(4, rel=0.1)


def test_evaluating_needs_and_uses_something_to_compare_with(tmp_path):
    path = write_cool(tmp_path / "a.cool", MAP)
    with pytest.raises(BadInput, match="nothing to compare domains with"):
        train.evaluate("hic-tads", [Source.of(path)], {})
    truth = (f"1\t{a * R}\t{b * R}\n" for a, b in pairwise(EDGES))
    (tmp_path / "a.truth.bed").write_text("".join(truth))
    report = train.evaluate("hic-tads", [Source.of(path)], {})
    assert set(report.metrics.values()) == {1}
    assert report.baseline["f1"] < 0.7
    blind = train.train("hic-tads", [Source.of(path)], "blind", {"weakest": 9})
    assert blind.manifest.report.metrics["f1"] == 0
    points = {"1": np.array([10, 20, 30, 40])}
    assert agreement.f1({"1": np.array([11, 22])}, points, 1) == pytest.approx(1 / 3)


def test_json_input_and_its_faults(score, tmp_path):
    holes = [
        [None if 7 in (i, j) else int(x) for j, x in enumerate(row)] for i, row in enumerate(MAP)
    ]
    good = {"matrix": holes, "chrom": 2, "resolution": "40kb", "start": 10 * R}
    faults = [{"matrix": [[1, 2]]}, {"matrix": holes}, {"file": "a.cool"}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, [good, *faults])))
    first, *others = score("hic-tads", tmp_path / "a.jsonl")
    assert edges(first) == [edge + 10 for edge in EDGES]
    for result, words in zip(others, ["as many values", "size of its bins", "file:"], strict=True):
        assert words in str(result.error)


def test_the_papers_toy_and_the_published_simulations(score, shared):
    folder = shared / "hic" / "simulated"
    for method in ("contrast", "scanchip-p"):
        (toy,) = score("hic-tads", folder / "scanchipp_30x30.txt", resolution=1, method=method)
        assert edges(toy, 1) == [0, 8, 14, 20, 25, 30]
    data = [Source.of(folder / f"noise{level}_sim2.txt.gz") for level in ("04", "20")]
    assert train.evaluate("hic-tads", data, {"resolution": R}).metrics["f1"] > 0.95
