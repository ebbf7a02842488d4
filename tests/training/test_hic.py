import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from hexad.errors import BadInput
from hexad.files import Source
from hexad.scoring.train import evaluate, train
from hexad_hic.forecast.config import FlowConfig
from hexad_hic.forecast.dmvfn import Block
from hexad_hic.forecast.forecasters import DmvfnForecaster, initial_state
from hexad_training.hic import flow
from hexad_training.hic.series import SeriesOptions, folds, read_series
from support.simulated_hic import series, write_cool, write_series


@pytest.fixture
def folders(tmp_path):
    for seed, name in enumerate("ab"):
        write_series(tmp_path / name, size=130, seed=seed, contrasts=(2, 2.2, 2.4, 2.6, 2.8))
    return [Source.of(tmp_path / name) for name in "ab"]


def test_the_default_recipe_learns_and_scores_each_series_held_out(folders):
    given = {"steps": 60, "examples": 60, "times": ";0,1,2,4,8"}
    report = train("hic-forecast", folders, "mine", given).manifest.report
    assert "trained on the other series" in report.split
    assert all(report.metrics[f"pearson: {x}"] > report.baseline[f"pearson: {x}"] for x in "ab")
    again = evaluate("mine", folders[:1], {})
    assert "5 of these files trained the model" in again.split
    assert (
        again.metrics.keys()
        == again.baseline.keys()
        >= {"hicrep", "pearson_at_35", "pearson_step_2"}
    )
    with pytest.raises(BadInput, match="another kind of network"):
        train("hicforecast", folders, "other", {"base": "mine"})


def test_a_lone_series_is_divided_by_chromosome_or_else_by_place(folders, tmp_path):
    (((fitted,), test),), _ = folds(read_series(folders[:1], SeriesOptions()))
    assert (fitted.series.spans, test.series.spans) == ([("chr1", 0, 96)], [("chr1", 96, 130)])
    chroms = {"chr1": 90, "chr2": 70}
    paths = [write_cool(tmp_path / f"{n}.cool", x, chroms) for n, x in enumerate(series()[0])]
    (((fitted,), test),), words = folds(read_series(list(map(Source.of, paths)), SeriesOptions()))
    assert (fitted.series.spans, test.series.spans) == ([("chr1", 0, 90)], [("chr2", 0, 70)])
    assert words == "chromosomes other than chr2"


def test_dmvfn_trains_with_a_perceptual_term_and_its_export_scores_as_torch_did(folders, tmp_path):
    vgg, given = {}, 3
    for index in (n for stage in flow.VGG_STAGES for n in stage):  # its layout, with few channels
        vgg[f"features.{index}.weight"] = torch.randn(4, given, 3, 3) / 5
        vgg[f"features.{index}.bias"], given = torch.zeros(4), 4
    save_file(vgg, tmp_path / "vgg.safetensors")
    options = {"steps": 8, "batch": 2, "patch": 32, "size": 0.1}
    options |= {"perceptual": 0.5, "vgg": str(tmp_path / "vgg.safetensors")}
    manifest = train("hicforecast", folders, "flow", options).manifest
    assert sum(name.endswith(".onnx") for name in manifest.checksums) == 10
    exported = evaluate("flow", folders[1:], {})
    assert exported.metrics == pytest.approx(manifest.report.metrics, abs=1e-4)
    assert exported.metrics["pearson"] > exported.baseline["pearson_beside_last"]


def test_a_block_moves_frames_along_its_flow_and_only_routed_blocks_run():
    pairs = np.random.default_rng(0).random((2, 2, 32, 32), np.float32)
    state = initial_state(pairs)
    state[:, 4], state[:, 8] = 3, 50  # three columns on, and all from the first frame
    with torch.no_grad():
        moved = Block(2, 8, 32)(torch.tensor(state))[:, -1].numpy()
    assert np.allclose(moved[..., :-3], pairs[:, 0, :, 3:], atol=1e-4)
    config, ran = FlowConfig(patch=32, share=0.3), set()
    graphs = {name: lambda state, name=name: ran.add(name) or state for name in config.graphs}
    graphs["router"] = lambda pairs: np.tile([0, 9, 0, 0, 8, 0, 0, 0, 7], (len(pairs), 1))
    DmvfnForecaster(graphs, config, 1, 4).forecast([np.ones((40, 32), "f4")] * 2, [0, 1], [2])
    assert ran == {"block1", "block4", "block8"}


def test_the_laplacian_loss_counts_an_offset_once():
    frame = torch.rand(1, 1, 32, 32)
    assert flow.laplacian(frame, frame) == 0
    assert flow.laplacian(frame + 0.5, frame) == pytest.approx(0.5, abs=1e-5)
