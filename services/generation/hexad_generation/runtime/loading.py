"""Open a bundle's network: its conversion on a CPU, and its Torch weights on a GPU."""

from tokenizers import Tokenizer

from hexad.models.conversion import GRAPH, NETWORK_INFO, TOKENIZER
from hexad.models.pretrained import Converter, Pretrained
from hexad.models.store import Bundle
from hexad.runtime.device import Placement, accelerated
from hexad_generation.runtime.networks import Network, NetworkInfo, OnnxNetwork

CONVERTER = Converter("hexad_generation.runtime.conversion:convert", 1, ("onnx", "onnxruntime"))


def _prepared(tokenizer: Tokenizer) -> Tokenizer:
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # a user's "</s>" is text
    return tokenizer


class Converted:
    """A bundle's network as it lies in the cache."""

    def __init__(self, network: Pretrained, bundle: Bundle) -> None:
        self._network, self._bundle = network, bundle
        self._folder = network.converted(bundle, CONVERTER)
        self.info = NetworkInfo.model_validate_json((self._folder / NETWORK_INFO).read_bytes())
        self.tokenizer = _prepared(Tokenizer.from_file(str(self._folder / TOKENIZER)))

    def network(self, threads: int) -> Network:
        assert self.info.shape
        if (self._folder / GRAPH).exists():
            return OnnxNetwork(self.info.shape, self._folder, threads)
        return self.exact("cpu")

    def exact(self, device: str) -> Network:
        from hexad_generation.runtime.attention import Cached, load_head
        from hexad_generation.runtime.torch_networks import TorchNetwork

        assert self.info.shape
        model, _ = self._network.load(self._bundle)
        module = Cached(model, load_head(self._network, self._bundle))
        return TorchNetwork(self.info.shape, module, Placement(device))


class Unconverted:
    """A bundle's network for a GPU, which has no use for the export."""

    def __init__(self, network: Pretrained, bundle: Bundle, device: str) -> None:
        from hexad_generation.runtime.probing import probe

        self._module, tokenizer, self.info, *_ = probe(network, bundle)
        self.tokenizer = _prepared(tokenizer)
        self._where = Placement(device, half=network.holds_in_half)

    def network(self, threads: int) -> Network:
        from hexad_generation.runtime.torch_networks import MergingNetwork

        assert self.info.shape
        return MergingNetwork(self.info.shape, self._module, self._where)


def open_network(network: Pretrained, bundle: Bundle, device: str) -> Converted | Unconverted:
    if accelerated(device):
        return Unconverted(network, bundle, device)
    return Converted(network, bundle)
