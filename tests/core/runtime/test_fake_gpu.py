"""The language networks' GPU paths, with tiny untrained models on the CPU."""

from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from peft import get_peft_model_state_dict

from hexad.models.pretrained import Adapter
from hexad.runtime.device import FAKE_GPU, OutOfMemory, Placement
from hexad.task import Stream
from hexad_generation.completion.decoder import BatchedDecoder, DecoderState
from hexad_generation.completion.engine import Engine
from hexad_generation.runtime.attention import Cached
from hexad_generation.runtime.torch_networks import BatchingNetwork, _Pass
from hexad_summarize.networks import encode_with

SIZES = {
    "vocab_size": 50,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "initializer_range": 0.3,
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def writer():
    module = Cached(transformers.LlamaForCausalLM(transformers.LlamaConfig(**SIZES)), None)
    return module, BatchingNetwork(module.shape(), module, Placement(FAKE_GPU))


def test_an_adapter_merges_to_the_very_weights_that_peft_gives():
    base = transformers.BertForSequenceClassification(transformers.BertConfig(**SIZES))
    adapter = Adapter(rank=2, alpha=6, modules=["query", "dense"], whole=["classifier"])
    tuned = adapter.attach(deepcopy(base))
    for weight in tuned.parameters():
        if weight.requires_grad:
            torch.nn.init.normal_(weight)
    found = adapter.merge(base, get_peft_model_state_dict(tuned)).state_dict()
    torch.testing.assert_close(found, tuned.merge_and_unload().state_dict(), rtol=0, atol=0)


def test_padded_windows_get_the_vectors_that_they_have_alone():
    model = transformers.RobertaModel(transformers.RobertaConfig(**SIZES)).eval()
    windows, runs = [list(range(3, 3 + size)) for size in (4, 19, 9)], []
    alone = list(encode_with(model)(windows))
    model.register_forward_hook(lambda *_: runs.append(1))
    for found, own in zip(encode_with(model, Placement(FAKE_GPU))(windows), alone, strict=True):
        assert found == pytest.approx(own, abs=1e-4)
    assert len(runs) == 1


def test_passes_with_unlike_lengths_and_pasts_run_as_one(writer):
    _, network = writer
    passes = []
    for count, slots, wanted in ((3, 5, [2]), (7, 1, [0, 6]), (1, 9, [0])):
        mask = np.where(np.tri(count, slots + count, slots), 0, -1e9).astype("f4")
        ids, past = np.arange(count) + 5, network.cache(1, slots).normal_()
        passes.append(_Pass(ids, np.arange(count) + slots, mask, np.array(wanted), past))
    for one, (logits, fresh) in zip(passes, network._run_batch(passes), strict=True):
        ((own_logits, own_fresh),) = network._run_batch([one])
        assert logits == pytest.approx(own_logits, abs=1e-4)
        torch.testing.assert_close(fresh, own_fresh, rtol=0, atol=1e-4)


def write(network, prompts):
    """The engine, and a stream for the ten likeliest tokens after each prompt."""

    def steps(ids):
        for _ in range(10):
            ids = [*ids, int((yield ids).argmax())]
        return ids

    parser = SimpleNamespace(map=map, run_all=lambda work, items: list(map(work, items)))
    engine = Engine(SimpleNamespace(decoder=BatchedDecoder(network), parser=parser), FAKE_GPU)
    streams = [Stream() for _ in prompts]
    for ids, stream in zip(prompts, streams, strict=True):
        engine.add(SimpleNamespace(state=DecoderState(), steps=lambda ids=ids: steps(ids)), stream)
    return engine, streams


def test_generation_goes_on_with_half_its_texts_when_memory_runs_out(writer):
    module, network = writer
    prompts = [list(range(n, 2 * n + 2)) for n in range(1, 8)]
    expected, most = [x.result(30) for x in write(network, prompts)[1]], 2

    def allocate(_, inputs):
        if len(inputs[0]) > most:
            raise torch.OutOfMemoryError("CUDA out of memory")

    module.register_forward_pre_hook(allocate)
    engine, streams = write(network, prompts)
    assert [x.result(30) for x in streams] == expected and engine.sizer.size <= 2
    most = 0
    assert all(isinstance(x.exception(30), OutOfMemory) for x in write(network, prompts)[1])
