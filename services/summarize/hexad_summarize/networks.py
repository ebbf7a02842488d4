"""Run the networks: in 8 bits on CTranslate2 on a CPU, and on Torch on a GPU."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from tokenizers import Tokenizer

from hexad.errors import BadInput
from hexad.pretrained import Pretrained
from hexad.runtime import cores
from hexad.store import Bundle
from hexad_summarize.detector import Encode

Ids = list[int]
# From sources and the most tokens to write, to the beams for each.
Generate = Callable[[Sequence[Ids], int], list[list[Ids]]]
BATCH_TOKENS = 6144
BEAMS = 4


def converted(network: Pretrained, bundle: Bundle) -> Path:
    return network.converted(bundle, f"{__name__}:convert")


def convert(folder: Path, bundle_folder: str, described: str) -> None:
    from ctranslate2.converters import TransformersConverter

    network = Pretrained.model_validate_json(described)
    model, tokenizer = network.load(Bundle.open(Path(bundle_folder)))

    class Loaded(TransformersConverter):  # type: ignore[misc]
        def load_model(self, *_: object, **__: object) -> Any:
            return model

        def load_tokenizer(self, *_: object, **__: object) -> Any:
            return tokenizer

    model.config.save_pretrained(folder)
    try:
        Loaded(str(folder)).convert(str(folder), quantization="int8", force=True)
    except ValueError:
        raise BadInput(f"CTranslate2 cannot run {network.name}; choose another model") from None
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))


def _tokenizer(folder: Path) -> Tokenizer:
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def fast_encoder(network: Pretrained, bundle: Bundle) -> tuple[Tokenizer, Encode]:
    folder, workers = converted(network, bundle), cores()
    encoder = ctranslate2.Encoder(str(folder), inter_threads=workers, intra_threads=1)

    def one(ids: Ids) -> np.ndarray:
        return np.array(encoder.forward_batch([ids]).last_hidden_state)[0]

    def encode(windows: Iterable[Ids]) -> Iterator[np.ndarray]:
        waiting = iter(windows)
        with ThreadPoolExecutor(workers) as threads:
            while some := list(islice(waiting, 32 * workers)):  # bounds the vectors in memory
                yield from threads.map(one, some)

    return _tokenizer(folder), encode


def fast_generator(network: Pretrained, bundle: Bundle) -> tuple[Tokenizer, Generate]:
    folder = converted(network, bundle)
    tokenizer = _tokenizer(folder)
    translator = ctranslate2.Translator(str(folder), intra_threads=cores())

    def numbered(tokens: list[str]) -> Ids:
        return [token for token in map(tokenizer.token_to_id, tokens) if token is not None]

    def generate(sources: Sequence[Ids], most: int) -> list[list[Ids]]:
        results = translator.translate_batch(
            [[tokenizer.id_to_token(token) for token in ids] for ids in sources],
            max_batch_size=BATCH_TOKENS,
            batch_type="tokens",
            beam_size=BEAMS,
            num_hypotheses=BEAMS,
            max_input_length=0,
            max_decoding_length=most,
        )
        return [[numbered(tokens) for tokens in result.hypotheses] for result in results]

    return tokenizer, generate


def torch_encoder(network: Pretrained, bundle: Bundle, device: str) -> tuple[Tokenizer, Encode]:
    model, tokenizer = network.load(bundle)
    return tokenizer.backend_tokenizer, encode_with(model.to(device))


def encode_with(model: Any) -> Encode:
    import torch

    def encode(windows: Iterable[Ids]) -> Iterator[np.ndarray]:
        for ids in windows:
            with torch.inference_mode():
                vectors = model(torch.tensor([ids], device=model.device)).last_hidden_state
            yield vectors[0].float().cpu().numpy()

    return encode


def torch_generator(
    network: Pretrained, bundle: Bundle, device: str, beams: int = BEAMS
) -> tuple[Tokenizer, Generate]:
    model, tokenizer = network.load(bundle)
    model.to(device)

    def generate(sources: Sequence[Ids], most: int) -> list[list[Ids]]:
        order = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
        written: dict[int, list[Ids]] = {}
        while order:
            size = max(1, BATCH_TOKENS // len(sources[order[0]]))
            batch, order = order[:size], order[size:]
            given = tokenizer.pad({"input_ids": [sources[n] for n in batch]}, return_tensors="pt")
            tokens = model.generate(
                **given.to(device),
                max_new_tokens=most,
                min_length=0,
                num_beams=beams,
                length_penalty=1,
                do_sample=False,
                num_return_sequences=beams,
            )
            written |= dict(zip(batch, tokens.view(len(batch), beams, -1).tolist(), strict=True))
        return [written[index] for index in range(len(sources))]

    return tokenizer.backend_tokenizer, generate
