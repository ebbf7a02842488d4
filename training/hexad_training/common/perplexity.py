"""Perplexity under GPT-2, the measure of fluency that the papers use."""

from collections.abc import Callable
from pathlib import Path

import torch

from hexad.models.pretrained import Pretrained

GPT2 = Pretrained(
    role="judge",
    name="openai-community/gpt2",
    revision="607a30d783dfa663caf39e06633721c8d4cfcd7e",
    loader="AutoModelForCausalLM",
)


def perplexity_on(device: str) -> Callable[[str], float]:
    """Load GPT-2 onto `device`.

    Return a function from a text to its last 1,024 tokens' perplexity.
    """
    model, tokenizer = GPT2.load_base(Path())
    model.to(device)

    @torch.no_grad()
    def perplexity(text: str) -> float:
        ids = tokenizer.encode(text)[-1024:]
        given = torch.tensor(
            [ids if len(ids) > 1 else [tokenizer.bos_token_id, *ids]], device=device
        )
        return float(model(given, labels=given).loss.exp())

    return perplexity
