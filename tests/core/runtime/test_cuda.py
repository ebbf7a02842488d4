"""The choice of a card, with Torch's answers about it simulated."""

import pytest
import torch

from hexad.errors import Unavailable
from hexad.runtime import cuda

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def card(monkeypatch):
    def plug(capability=(9, 0), version="13.0", available=True):
        monkeypatch.setattr(cuda, "DRIVERS", (__file__,))
        monkeypatch.setattr(torch.version, "cuda", version)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Tesla V100")
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CUDA_13)

    cuda._stay_on_cpu.cache_clear()
    yield plug
    torch.backends.cudnn.allow_tf32 = True


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (9, 0), (12, 1), (13, 0)])
def test_a_card_with_kernels_is_chosen_and_needs_no_compiler(card, capability):
    card(capability)
    assert cuda.choose_device("auto") == "cuda"
    assert torch.backends.python_native.is_dsl_disabled("triton")


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"capability": (7, 0)}, "no kernels for the Tesla V100 (compute capability 7.0)"),
        ({"capability": (11, 0)}, "compute capability 11.0"),
        ({"available": False}, "driver supports CUDA 13.0"),
        ({"version": None}, "built without CUDA"),
    ],
)
def test_auto_says_once_why_it_stays_on_the_cpu_and_cuda_refuses(card, caplog, given, reason):
    card(**given)
    assert [cuda.choose_device("auto") for _ in range(2)] == ["cpu", "cpu"]
    assert caplog.text.count(reason) == 1
    with pytest.raises(Unavailable) as refusal:
        cuda.choose_device("cuda")
    assert reason in str(refusal.value)


def test_full_precision_switches_tf32_off(card, monkeypatch):
    card()
    cuda.choose_device("cuda")
    assert torch.backends.cudnn.allow_tf32
    monkeypatch.setenv("HEXAD_HALF", "0")
    cuda.choose_device("cuda")
    assert not torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize(("allocated", "expected"), [(70, True), (10, False)])
def test_torchs_cache_counts_as_free_memory(monkeypatch, allocated, expected):
    assert not cuda.is_short_of_memory()
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (2, 80))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda: 72)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda: allocated)
    assert cuda.is_short_of_memory() is expected
