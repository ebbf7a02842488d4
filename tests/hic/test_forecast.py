import io

import cooler
import h5py
import numpy as np
import pytest

from hexad.errors import BadInput
from hexad.models.store import Store
from hexad.runtime import load_weights, torch_graph
from hexad_hic.forecast import forecasters, scores, views
from hexad_hic.forecast.config import FlowConfig
from hexad_hic.forecast.order import parse_times, time_order
from hexad_hic.matrix import bands
from hexad_hic.matrix.bias import count_unit
from hexad_hic.matrix.maps import chunks
from support import EXAMPLES
from support.simulated_hic import RESOLUTION as R
from support.simulated_hic import series, write_cool, write_series

MAPS, _ = series(200)


def opened(result, step=1):
    assert result.output, result.error
    return cooler.Cooler(h5py.File(io.BytesIO(result.output.files[f"step{step}.cool"])))


def matrix(result, step=1):
    return opened(result, step).matrix(balance=False)[:]


def pearson(a, b):
    return np.mean([np.corrcoef(a.diagonal(d), b.diagonal(d))[0, 1] for d in range(1, 36)])


def test_a_forecast_beats_the_trivial_ones_and_its_backtest_says_by_how_much(score, tmp_path):
    paths = write_series(tmp_path, size=200)
    (earlier,), (later,) = score("hic-forecast", *paths[:3]), score("hic-forecast", *paths)
    backtest = later.output.backtest
    assert backtest.pearson == pytest.approx(pearson(matrix(earlier), MAPS[3]), abs=0.003)
    assert backtest.baselines["last"].pearson == pytest.approx(pearson(*MAPS[2:]), abs=1e-4)
    assert backtest.pearson > max(x.pearson for x in backtest.baselines.values()) + 0.03
    assert score("hic-forecast", *paths[:2])[0].output.backtest is None


def test_a_lost_backtest_is_said_first_with_the_order_used(score, tmp_path):
    other = series(200, (3,), depth=3000, seed=1)[0][0]
    same = series(200, (3, 3), depth=3000)[0]
    paths = [
        write_cool(tmp_path / f"{x}.cool", y) for x, y in zip("abc", [*same, other], strict=True)
    ]
    (result,) = score("hic-forecast", *paths, times="0,2,1")
    assert [(x.map, x.time) for x in result.output.order] == [
        ("a.cool", 0),
        ("c.cool", 1),
        ("b.cool", 2),
    ]
    views.WRITERS["txt"].write([result], out := io.BytesIO())
    lines = out.getvalue().decode().splitlines()
    assert lines[1].startswith("  Note: do not trust this forecast")
    assert f"Pearson {result.output.backtest.pearson:.3f} against" in lines[1]
    assert lines[2].endswith("the order used was a.cool, c.cool, b.cool")
    assert opened(result).info["metadata"]["backtest_losses"]
    assert "untested" in score("hic-forecast", *paths[:2])[0].output.notes[0]


def test_only_a_deep_forecast_is_anchored_to_the_last_map():
    last = bands.from_dense(MAPS[0], 64).astype("f4")
    tilted = (last + 1e-3) * np.linspace(0.5, 1.5, 200, dtype="f4")[:, None]
    shallow, deep = (forecasters.anchored(tilted, last * x, 100) for x in (1, 1e4))
    assert (
        shallow[130:150].sum() / shallow[20:40].sum()
        > 1.7 * last[130:150].sum() / last[20:40].sum()
    )
    assert deep[90:130].sum() / deep[20:60].sum() == pytest.approx(
        last[90:130].sum() / last[20:60].sum(), rel=0.05
    )


def test_the_output_keeps_bins_depth_gaps_and_what_lies_beyond_the_band(score, tmp_path):
    maps, chroms = [x.copy() for x in MAPS[:3]], {"chr1": 150, "chrM": 2, "chr2": 48}
    for whole in maps:
        whole[20] = whole[:, 20] = 0
    maps[0][30] = maps[0][:, 30] = 0
    paths = [write_cool(tmp_path / f"{n}.cool", x, chroms) for n, x in enumerate(maps)]
    write_cool(paths[0], maps[0] * 0.5, {name[3:]: size for name, size in chroms.items()})
    (result,) = score("hic-forecast", *paths, times="0,1h,3h,4h,9h", band=64, balance=True)
    assert [step.time for step in result.output.steps] == [240, 540]
    made, last = matrix(result), maps[-1]
    assert opened(result).bins()[:].iloc[:, :3].equals(cooler.Cooler(str(paths[2])).bins()[:])
    assert opened(result).info["sum"] == pytest.approx(np.triu(last).sum())
    assert made.min() == 0
    assert list(np.flatnonzero(made.sum(0) == 0)) == [20]
    assert made[30].sum() == pytest.approx(last[30].sum(), rel=0.15)
    assert np.array_equal(np.triu(made, 64), np.triu(last, 64))
    assert np.array_equal(made[:150, 150:], last[:150, 150:])
    assert not np.allclose(made, matrix(result, 2))
    assert list(np.flatnonzero(opened(result).bins()[:150]["weight"].isna())) == [20]
    part = matrix(score("hic-forecast", *paths, region=f"1:{40 * R}-{120 * R}")[0])
    assert list(np.flatnonzero(part.any(0))) == list(range(40, 120))
    assert part.sum() == pytest.approx(last[40:120, 40:120].sum())


def test_normalised_maps_are_forecast_as_their_counts_are(score, tmp_path):
    assert count_unit(bands.from_dense(MAPS[0] * 3e-4, 64).astype("f4")) == pytest.approx(
        3e-4, rel=0.1
    )
    counts = score("hic-forecast", *write_series(tmp_path, size=200)[:3])
    for index, whole in enumerate(MAPS[:3]):
        np.savetxt(tmp_path / f"t{index}.txt", whole * 3e-4)
    scaled = score("hic-forecast", *sorted(tmp_path.glob("*.txt")), resolution=R)
    assert pearson(matrix(counts[0]), matrix(scaled[0])) > 0.995


def test_torch_agrees_with_the_export_and_pieces_leave_no_seam(monkeypatch):
    bundle = Store().open("hic-forecast")
    loaded, given = forecasters.ForecastModel(bundle, "cpu"), series(420, (2, 2.2, 2.4))[0]
    given = [bands.from_dense(x, 64).astype("f4") for x in given]
    (whole,) = loaded.forecaster(64).forecast(given, [0, 1, 2], [3])
    load_weights(bundle, network := forecasters.network(loaded.config))
    monkeypatch.setattr(forecasters, "chunks", lambda a, b, size: chunks(a, b, min(size, 96)))
    eager = forecasters.BlendForecaster(
        torch_graph(network["gates"]), 64, 1, loaded.config.anchor_depth
    )
    assert np.allclose(eager.forecast(given, [0, 1, 2], [3])[0], whole, rtol=2e-3)


def test_patches_are_stitched_back_into_the_band_they_came_from():
    config = FlowConfig(patch=48)
    graphs = dict.fromkeys(config.graphs, lambda state: state)  # leaves the mean of both frames
    graphs["router"] = lambda pairs: np.ones((len(pairs), 9))
    for size in (5, 49, 200):
        band = bands.from_dense(MAPS[0][:size, :size], 48).astype("f4")
        for made in forecasters.DmvfnForecaster(graphs, config, 2, 3).forecast(
            [band] * 2, [0, 1], [2, 3]
        ):
            assert np.allclose(made, band[:, :24], rtol=1e-3, atol=1e-3)


def test_hicrep_has_the_packages_value():
    a, b = (bands.from_dense(x, scores.WIDTH) for x in MAPS[::3])
    # From hicrep 0.2.6: hicrepSCC(a, b, h=5, dBPMax=1_600_000, bDownSample=False).
    assert scores.hicrep(a, b) == pytest.approx(0.8947445, abs=1e-6)


@pytest.mark.parametrize(
    "names",
    [
        ["10min.cool", "2min.cool"],
        ["a_1h.cool", "a_30min.cool"],
        ["D10.hic", "D2.hic", "PSC.hic"],
        ["t1", "t10", "t2"],
        ["E10.5_rep1", "E7.5_rep1"],
        ["2d/m.cool", "36h/m.cool"],
    ],
)
def test_names_out_of_order_stop_a_forecast_unless_times_explain_them(names):
    with pytest.raises(BadInput, match="its name says that it is later"):
        time_order(names, None)
    assert time_order(names[-2:][::-1] if names[0] == "t1" else names[1::-1], None) == [0, 1]


def test_an_empty_list_of_times_is_no_times(score):
    days = sorted((EXAMPLES / "hic").glob("*.cool"))
    assert score("hic-forecast", *days, times=[])[0].output.steps == (
        score("hic-forecast", *days)[0].output.steps
    )


def test_times_put_maps_in_order_unless_they_contradict_a_glob():
    assert time_order(["B.cool", "Ba.cool", "D2.cool", "D10.cool", "PSC.cool"], None)[-1] == 4
    assert time_order(["10min", "2min"], parse_times("10 min, 120s")) == [1, 0]
    assert time_order(["SRR9", "SRR3"], parse_times("[0, 5]")) == [0, 1]
    with pytest.raises(BadInput, match="puts 10min before 2min, against their names"):
        time_order(["10min", "2min"], [2, 10])


def test_series_that_do_not_fit_are_refused_with_the_cause(score, tmp_path):
    first = write_cool(tmp_path / "a.cool", MAPS[0])
    finer = write_cool(tmp_path / "b.cool", MAPS[1], resolution=20_000)
    shorter = write_cool(tmp_path / "c.cool", MAPS[1][:150, :150])
    sparse = write_cool(tmp_path / "d.cool", series(200, (2,), depth=0.1)[0][0])
    for folder in ("10h", "2h"):
        (tmp_path / folder).mkdir()
        write_cool(tmp_path / folder / "m.cool", MAPS[0])
    cases = [
        ([first], {}, "needs 2 or more maps"),
        ([first, finer], {}, "a.cool has 200 bins of 40 kb on chr1 (8,000,000 bp); b.cool has 200"),
        ([first, shorter], {}, "c.cool has 150 bins of 40 kb"),
        ([first, sparse], {}, "d.cool is too sparse for bins of 40 kb"),
        (sorted(tmp_path.glob("*/m.cool")), {}, "10h/m.cool comes before 2h/m.cool"),
        ([first, first], {"times": "3"}, "2 maps but 1 times"),
        ([first, first], {"times": "1,2,2"}, "must rise"),
    ]
    for files, options, words in cases:
        assert words in str(score("hic-forecast", *files, **options)[0].error)
