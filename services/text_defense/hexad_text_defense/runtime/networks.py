"""Run a network on texts of any length: in 8 bits on ONNX Runtime on a CPU, on Torch on a GPU."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import numpy as np
from tokenizers import Tokenizer

from hexad.cancellation import ThreadPool
from hexad.errors import Unavailable
from hexad.models.conversion import GRAPH, NETWORK_INFO, TOKENIZER
from hexad.models.pretrained import Converter, Pretrained
from hexad.models.store import Bundle
from hexad.progress import say
from hexad.runtime import Graph, cores, onnx_graph, torch_graph
from hexad.runtime.batch_sizing import BatchSizer
from hexad.runtime.device import Placement, accelerated
from hexad_text_defense.runtime.info import Ids, NetworkInfo

CONVERTER = Converter("hexad_text_defense.runtime.conversion:convert", 1, ("onnx", "onnxruntime"))
CPU_TOKENS = 384  # in one run; a CPU is fastest when a layer fits its cache
TOKEN_BYTES = 60e3  # of a GPU's memory, in a network of BERT's size


def _exported(network: Pretrained, bundle: Bundle) -> Path | None:
    try:
        folder = network.converted(bundle, CONVERTER)
    except Unavailable as error:
        say(f"hexad: {error}. Trying it on Torch, which is slower; the next run converts it again")
        return None
    return folder if (folder / GRAPH).exists() else None


class Network:
    """A classifier, masked language model or sentence encoder, with its tokenizer."""

    def __init__(
        self,
        graph: Graph,
        tokenizer: Tokenizer,
        info: NetworkInfo,
        threads: int,
        sizer: BatchSizer | None = None,
    ) -> None:
        """With a `sizer`, which is for a GPU, windows of unlike length may share a run."""
        self.graph, self.tokenizer, self.info = graph, tokenizer, info
        self.threads, self.sizer = threads, sizer
        self.pool = ThreadPool(threads)
        tokenizer.encode_special_tokens = True  # a [MASK] that the user typed is only text

    @classmethod
    def load(cls, network: Pretrained, bundle: Bundle, device: str) -> Self:
        """From its 8-bit export on a CPU, if it has one, and otherwise on Torch."""
        if device == "cpu" and (folder := _exported(network, bundle)):
            tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            info = NetworkInfo.model_validate_json((folder / NETWORK_INFO).read_bytes())
            return cls(onnx_graph(str(folder / GRAPH), 1), tokenizer, info, cores())
        return cls.on_torch(network, *network.load(bundle), device, half=network.holds_in_half)

    @classmethod
    def on_torch(
        cls, network: Pretrained, model: Any, tokenizer: Any, device: str, *, half: bool = False
    ) -> Self:
        """A loaded Torch `model`, perhaps in `half` precision."""
        from hexad_text_defense.runtime.torch_networks import info_of, module_of

        where = Placement(device, half=half)
        graph = torch_graph(where.place(module_of(network, model)), where)
        info = info_of(network, model, tokenizer)
        sizer = BatchSizer(device, CPU_TOKENS, TOKEN_BYTES) if accelerated(device) else None
        if sizer and info.pad is None:
            sizer.size = 1  # with nothing to pad with, each window runs alone
        return cls(graph, tokenizer.backend_tokenizer, info, 1, sizer)

    def encode(self, texts: Sequence[str]) -> list[Ids]:
        """Each text's token ids, without special tokens."""
        encode = self.tokenizer.encode
        return [encode(text, add_special_tokens=False).ids for text in texts]

    def windows(self, ids: Ids) -> list[Ids]:
        """All the tokens, in as few even parts as fit the network."""
        info = self.info
        count = max(1, -(-len(ids) // (info.longest - len(info.before) - len(info.after))))
        cuts = [len(ids) * part // count for part in range(count + 1)]
        parts = (ids[cuts[part] : cuts[part + 1]] for part in range(count))
        return [[*info.before, *part, *info.after] for part in parts]

    def means(self, texts: Sequence[str]) -> np.ndarray:
        """Each text's output, averaged over its windows."""
        windows = [self.windows(ids) for ids in self.encode(texts)]
        outputs = iter(self.run([window for some in windows for window in some]))
        return np.array([np.mean([next(outputs) for _ in some], 0) for some in windows])

    def run(self, windows: Sequence[Ids]) -> list[np.ndarray]:
        """Each window's output; a filler's has a row for each of its masks."""
        if self.sizer:
            return self.sizer.by_length(self._together, windows)

        def one(batch: list[int]) -> Iterator[tuple[int, np.ndarray]]:
            return zip(batch, self._together([windows[index] for index in batch]), strict=True)

        done = dict(pair for some in self.pool.map(one, self._batches(windows)) for pair in some)
        return [done[index] for index in range(len(windows))]

    def _together(self, windows: Sequence[Ids]) -> list[np.ndarray]:
        ids, mask, wanted = self.arrays(windows)
        outputs = self.graph(ids, mask, wanted)
        if self.info.mask is None:
            return list(outputs)
        return np.split(outputs, np.cumsum((ids == self.info.mask).sum(1))[:-1])

    def arrays(self, windows: Sequence[Ids]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The padded ids, the attention mask, and the flat indices of the mask tokens."""
        width = max(map(self._width, windows))
        ids = np.array([x + [self.info.pad or 0] * (width - len(x)) for x in windows], np.int64)
        mask = np.arange(width) < np.array([len(x) for x in windows])[:, None]
        return ids, mask.astype(np.int64), np.flatnonzero(ids == self.info.mask)

    def _width(self, window: Ids) -> int:
        """It depends on the window alone: rounding to 8 bits would magnify the tiny differences
        that come of padding to a batch-mate's length."""
        step = 1 if self.info.pad is None else 4
        return min(-(-len(window) // step) * step, self.info.longest)

    def _batches(self, windows: Sequence[Ids]) -> Iterator[list[int]]:
        widths = list(map(self._width, windows))
        tokens = min(CPU_TOKENS, sum(widths) // self.threads)  # a lone text uses every core too
        order = sorted(range(len(windows)), key=widths.__getitem__, reverse=True)
        for width, same in groupby(order, widths.__getitem__):
            indices = list(same)
            size = 1 if self.info.pad is None else max(1, tokens // width)
            yield from (indices[start : start + size] for start in range(0, len(indices), size))
