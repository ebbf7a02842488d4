"""Run the networks: in 8 bits on CTranslate2 on a CPU, and on Torch on a GPU."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from hexad.cancellation import ThreadPool, checkpoint
from hexad.errors import BadInput
from hexad.models.conversion import TOKENIZER, opened
from hexad.models.pretrained import Converter, Pretrained
from hexad.models.store import Bundle
from hexad.runtime import cores
from hexad.runtime.batch_sizing import BatchSizer, CrossThreadBatcher
from hexad.runtime.device import Placement
from hexad_summarize.detection.detector import Encode

Ids = list[int]
# From sources and the most tokens to write, to the beams for each.
Generate = Callable[[Sequence[Ids], int], list[list[Ids]]]
CONVERTER = Converter(f"{__name__}:convert", 1, ("ctranslate2",))
BATCH_TOKENS = 6144
BEAMS = 4
# Of a GPU's memory, for a token: while it is encoded, and as a source for one beam.
ENCODED_BYTES, SOURCE_BYTES = 40e3, 120e3
WINDOWS_AT_ONCE = 256  # on Torch; it bounds the vectors in memory


def converted(network: Pretrained, bundle: Bundle) -> Path:
    return network.converted(bundle, CONVERTER)


def convert(folder: Path, bundle_folder: str, described: str) -> None:
    from ctranslate2.converters import TransformersConverter

    network, bundle = opened(bundle_folder, described)
    model, tokenizer = network.load(bundle)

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
    tokenizer.backend_tokenizer.save(str(folder / TOKENIZER))


def _tokenizer(folder: Path) -> Tokenizer:
    return Tokenizer.from_file(str(folder / TOKENIZER))


def fast_encoder(network: Pretrained, bundle: Bundle) -> tuple[Tokenizer, Encode]:
    import ctranslate2

    folder, workers = converted(network, bundle), cores()
    encoder = ctranslate2.Encoder(str(folder), inter_threads=workers, intra_threads=1)

    def one(ids: Ids) -> np.ndarray:
        return np.array(encoder.forward_batch([ids]).last_hidden_state)[0]

    def encode(windows: Iterable[Ids]) -> Iterator[np.ndarray]:
        waiting = iter(windows)
        with ThreadPool(workers) as threads:
            while some := list(islice(waiting, 32 * workers)):  # bounds the vectors in memory
                yield from threads.map(one, some)

    return _tokenizer(folder), encode


def fast_generator(network: Pretrained, bundle: Bundle) -> tuple[Tokenizer, Generate]:
    import ctranslate2

    folder = converted(network, bundle)
    tokenizer = _tokenizer(folder)
    translator = ctranslate2.Translator(str(folder), intra_threads=cores())

    def numbered(tokens: list[str]) -> Ids:
        return [token for token in map(tokenizer.token_to_id, tokens) if token is not None]

    def together(most: int, sources: Sequence[Ids]) -> list[list[Ids]]:
        checkpoint()
        results = translator.translate_batch(
            [[tokenizer.id_to_token(token) for token in ids] for ids in sources],
            beam_size=BEAMS,
            num_hypotheses=BEAMS,
            max_input_length=0,
            max_decoding_length=most,
        )
        return [[numbered(tokens) for tokens in result.hypotheses] for result in results]

    def generate(sources: Sequence[Ids], most: int) -> list[list[Ids]]:
        # A batch a call, since a call cannot be stopped, and other requests wait for it.
        return BatchSizer("cpu", BATCH_TOKENS, 1).by_length(partial(together, most), sources)

    return tokenizer, generate


def torch_encoder(network: Pretrained, bundle: Bundle, device: str) -> tuple[Tokenizer, Encode]:
    model, tokenizer = network.load(bundle)
    where = Placement(device, half=network.holds_in_half)
    return tokenizer.backend_tokenizer, encode_with(where.place(model), where)


def _padded(rows: Sequence[Ids], model: Any, where: Placement) -> dict[str, Any]:
    width, pad = max(map(len, rows)), model.config.pad_token_id or 0
    ids = [row + [pad] * (width - len(row)) for row in rows]
    mask = [[1] * len(row) + [0] * (width - len(row)) for row in rows]
    return {"input_ids": where.tensor(ids), "attention_mask": where.tensor(mask)}


def encode_with(model: Any, placement: Placement | None = None) -> Encode:
    where = placement or Placement(str(model.device))

    def together(windows: list[Ids]) -> list[np.ndarray]:
        with where.computing():
            vectors = where.array(model(**_padded(windows, model, where)).last_hidden_state)
        return [own[: len(ids)] for own, ids in zip(vectors, windows, strict=True)]

    merged = CrossThreadBatcher(BatchSizer(where.device, 1, ENCODED_BYTES), together)

    def encode(windows: Iterable[Ids]) -> Iterator[np.ndarray]:
        waiting = iter(windows)
        while some := list(islice(waiting, WINDOWS_AT_ONCE)):
            yield from merged(some)

    return encode


def torch_generator(
    network: Pretrained, bundle: Bundle, device: str, beams: int = BEAMS
) -> tuple[Tokenizer, Generate]:
    model, tokenizer = network.load(bundle)
    where = Placement(device, half=network.holds_in_half)
    where.place(model)
    sizer = BatchSizer(device, BATCH_TOKENS, SOURCE_BYTES * beams)

    def together(most: int, sources: list[Ids]) -> list[list[Ids]]:
        with where.computing():
            tokens = model.generate(
                **_padded(sources, model, where),
                max_new_tokens=most,
                min_length=0,
                num_beams=beams,
                length_penalty=1,
                do_sample=False,
                num_return_sequences=beams,
            )
        return tokens.view(len(sources), beams, -1).tolist()

    merged = cache(lambda most: CrossThreadBatcher(sizer, partial(together, most)))
    return tokenizer.backend_tokenizer, lambda sources, most: merged(most)(sources)
