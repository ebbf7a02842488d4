"""The two methods, each from sequences to the log odds of the classes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from safetensors.numpy import load

from hexad.models.store import Bundle
from hexad.runtime import cores, in_batches, load_graphs
from hexad_splice.dna import Codes, Floats
from hexad_splice.exon_class.config import END, ExonClassConfig
from hexad_splice.exon_class.features import describe
from hexad_splice.exon_class.flanked import INTRON
from hexad_splice.scanner.exons import outline
from hexad_splice.scanner.scan import EXON_BYTES, TABLES
from hexad_splice.scanner.track import Track

ASPECT_BYTES = 300e3  # of a GPU's memory, for an exon
Method = Callable[[Sequence[Codes]], Floats]


def aspect_inputs(sequences: Sequence[Codes]) -> tuple[Codes, Floats]:
    """[exon, end, base], and the exon's length."""
    track = Track(sequences)
    start, end = track.starts + INTRON, track.ends - INTRON
    lengths = np.column_stack([outline(start, end, start)[:, 3:], (end - start) % 3 == 0])
    return track.windows(np.stack([track.starts, track.ends - END], 1), END), lengths


def load_method(bundle: Bundle, device: str) -> tuple[Method, list[str]]:
    design = ExonClassConfig.of(bundle)

    def build() -> Any:
        from hexad_splice.exon_class.networks import networks_of

        return networks_of(design)

    if design.branches:
        (graph,) = load_graphs(
            bundle, ["classifier"], build, device, cores(), row_bytes=ASPECT_BYTES
        ).values()
        return lambda exons: in_batches(graph, 32, *aspect_inputs(exons)), design.labels
    names = ["reader", "classifier"]
    graphs = load_graphs(bundle, names, build, device, 1, row_bytes=EXON_BYTES, half=names)
    tables = load(bundle.read(TABLES))
    return (
        lambda exons: graphs["classifier"](*describe(exons, tables, graphs["reader"])),
        design.labels,
    )
