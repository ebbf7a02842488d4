"""Open a bundle's network: its conversion on a CPU, and its Torch weights on a GPU."""

from tokenizers import Tokenizer

from hexad.models.conversion import GRAPH, NETWORK_INFO, TOKENIZER
from hexad.models.pretrained import Converter, Pretrained
from hexad.models.store import Bundle
from hexad.runtime.device import Placement, accelerated
from hexad_generation.runtime.networks import Network, NetworkInfo, OnnxNetwork

CONVERTER = Converter("hexad_generation.runtime.conversion:convert", 2, ("onnx", "onnxruntime"))


def _prepared(tokenizer: Tokenizer) -> Tokenizer:
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # a user's "</s>" is text
    return tokenizer


class ConvertedModel:
    """A bundle's network for a CPU, converted to 8-bit ONNX on first use and then cached."""

    def __init__(self, network: Pretrained, bundle: Bundle) -> None:
        self._network, self._bundle = network, bundle
        self._folder = network.converted(bundle, CONVERTER)
        self.info = NetworkInfo.model_validate_json((self._folder / NETWORK_INFO).read_bytes())
        self.tokenizer = _prepared(Tokenizer.from_file(str(self._folder / TOKENIZER)))

    def network(self, threads: int) -> Network:
        """Return the ONNX network on `threads` threads, or the Torch one if it did not export."""
        assert self.info.shape
        if (self._folder / GRAPH).exists():
            return OnnxNetwork(self.info.shape, self._folder, threads)
        return self.full_precision("cpu")

    def full_precision(self, device: str) -> Network:
        """Return the unquantised Torch network on `device`."""
        from hexad_generation.runtime.attention import Cached, load_head
        from hexad_generation.runtime.torch_networks import TorchNetwork

        assert self.info.shape
        model, _ = self._network.load(self._bundle)
        module = Cached(model, load_head(self._network, self._bundle))
        return TorchNetwork(self.info.shape, module, Placement(device))


class GpuModel:
    """A bundle's network for a GPU, which has no use for the export."""

    def __init__(self, network: Pretrained, bundle: Bundle, device: str) -> None:
        from hexad_generation.runtime.probing import probe

        self._module, tokenizer, self.info, *_ = probe(network, bundle)
        self.tokenizer = _prepared(tokenizer)
        self._placement = Placement(device, half=network.holds_in_half)

    def network(self, threads: int) -> Network:
        """Return the Torch network, which batches concurrent calls; `threads` is unused."""
        from hexad_generation.runtime.torch_networks import BatchingNetwork

        assert self.info.shape
        return BatchingNetwork(self.info.shape, self._module, self._placement)


def open_network(network: Pretrained, bundle: Bundle, device: str) -> ConvertedModel | GpuModel:
    """Open a bundle's pretrained network in the form that suits `device`."""
    if accelerated(device):
        return GpuModel(network, bundle, device)
    return ConvertedModel(network, bundle)
