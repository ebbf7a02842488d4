"""The GPU's code runs here on the CPU, where a hook raises Torch's out-of-memory error."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
import torch
from torch import nn

from hexad.errors import HexadError
from hexad.runtime import DeviceGraph, in_batches, torch_graph
from hexad.runtime.batch_sizing import PADDING, BatchSizer, CrossThreadBatcher
from hexad.runtime.device import FAKE_GPU, Placement

ROWS = np.random.default_rng(0).random((50, 4), np.float32)


def limited(most):
    """A layer with memory for so many rows, and the sizes that it was given."""
    layer, tried = nn.Linear(4, 2), []

    def allocate(_, inputs):
        tried.append(len(inputs[0]))
        if tried[-1] > most:
            raise torch.OutOfMemoryError("CUDA out of memory")

    layer.register_forward_pre_hook(allocate)
    return layer, tried


def test_a_batch_is_halved_until_it_fits_and_stays_so():
    layer, tried = limited(20)
    graph = DeviceGraph(torch_graph(layer), BatchSizer(FAKE_GPU, 1, 1000))
    expected = ROWS @ layer.weight.detach().numpy().T + layer.bias.detach().numpy()
    assert in_batches(graph, 2, ROWS) == pytest.approx(expected, abs=1e-6)
    assert tried == [50, 25, 12, 12, 12, 12, 2]
    tried.clear()
    graph(ROWS[:30])
    assert tried == [12, 12, 6]


def test_one_item_that_does_not_fit_is_an_error_and_other_faults_are_not_retried():
    layer, tried = limited(0)
    with pytest.raises(HexadError, match="one item at a time") as caught:
        BatchSizer(FAKE_GPU, 1, 1000).of_rows(torch_graph(layer), ROWS[:4])
    assert tried == [4, 2, 1] and caught.value.code == "too_large"
    layer, tried = limited(99)
    with pytest.raises(RuntimeError, match="shapes"):
        BatchSizer(FAKE_GPU, 1, 1000).of_rows(torch_graph(layer), ROWS[:, :3])
    assert tried == [50]


def test_a_size_follows_the_free_memory(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (8e9, 80e9))
    assert [BatchSizer(x, 32, 1e6).size for x in ("cpu", "cuda")] == [32, 1000]


def test_like_lengths_run_together_and_come_back_in_order():
    items = [[n] * size for n, size in enumerate(np.random.default_rng(0).integers(1, 512, 400))]
    sizer, seen = BatchSizer(FAKE_GPU, 1, 10_000), []
    assert sizer.by_length(lambda some: seen.append(some) or some, items) == items
    assert 2 < len(seen) < 10
    for some in seen:
        padded = len(some) * max(map(len, some))
        assert padded <= sizer.size and padded - sum(map(len, some)) <= PADDING


def test_calls_that_wait_together_share_a_run_and_fail_alone():
    runs, started, go = [], Event(), Event()

    def work(texts):
        runs.append(len(texts))
        started.set()
        go.wait(10)
        return list(map(int, texts))

    merged = CrossThreadBatcher(BatchSizer(FAKE_GPU, 1, 1000), work)
    with ThreadPoolExecutor(4) as threads:
        calls = [threads.submit(merged, ["1"])]
        started.wait(10)
        calls += [threads.submit(merged, texts) for texts in (["2", "33"], ["x"], ["4"])]
        while len(merged._waiting) < 3:
            time.sleep(0.001)
        go.set()
    assert runs[:2] == [1, 4] and isinstance(calls.pop(2).exception(), ValueError)
    assert [call.result() for call in calls] == [[1], [2, 33], [4]]


def test_a_graph_on_a_gpu_joins_the_waiting_rows_that_are_of_one_shape():
    started, go, runs = Event(), Event(), []

    def doubled(rows):
        runs.append(rows.shape)
        started.set()
        go.wait(10)
        return 2 * rows

    graph = DeviceGraph(doubled, BatchSizer(FAKE_GPU, 1, 1000))
    given = [ROWS[:1], ROWS[1:3], ROWS[3:7, :2], ROWS[7:10]]
    with ThreadPoolExecutor(4) as threads:
        calls = [threads.submit(graph, given[0])]
        started.wait(10)
        calls += [threads.submit(graph, rows) for rows in given[1:]]
        while len(graph._merged._waiting) < 3:
            time.sleep(0.001)
        go.set()
    assert sorted(runs) == [(1, 4), (4, 2), (5, 4)]
    for call, rows in zip(calls, given, strict=True):
        np.testing.assert_array_equal(call.result(), 2 * rows)


def test_half_precision_is_for_a_gpu_alone_and_an_overflow_is_reported():
    def run(device, scale):
        torch.manual_seed(0)
        where = Placement(device, half=True)
        return torch_graph(where.place(nn.Linear(4, 2)), where)(ROWS * scale)

    exact, half = run("cpu", 1), run(FAKE_GPU, 1)
    assert half.dtype == np.float32 and 1e-5 < np.abs(half - exact).max() < 2e-3
    assert np.isfinite(run("cpu", 1e6)).all()
    with pytest.raises(HexadError, match="overflowed"):
        run(FAKE_GPU, 1e6)
