"""What the makers of `Pretrained.converted` share."""

from pathlib import Path

from hexad.models.pretrained import Pretrained
from hexad.models.store import Bundle
from hexad.progress import say

# In a maker's folder. The facts are what running needs to know, each service's in its own layout.
GRAPH, NETWORK_INFO, TOKENIZER = "graph.onnx", "facts.json", "tokenizer.json"


def opened(bundle_folder: str, described: str) -> tuple[Pretrained, Bundle]:
    """A maker runs in a process of its own, so it is given these as text."""
    return Pretrained.model_validate_json(described), Bundle.open(Path(bundle_folder))


def fall_back(network: Pretrained, folder: Path) -> None:
    """Give up on an export: a network whose folder has no graph runs on Torch."""
    say(f"hexad: {network.name} does not hold up in 8-bit ONNX, so it will run on Torch")
    for path in folder.glob(f"{GRAPH}*"):
        path.unlink()
