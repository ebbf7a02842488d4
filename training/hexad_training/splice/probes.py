"""SimCSP's two measures of an encoder that need no trained head, and their picture."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.stats import spearmanr
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import normalized_mutual_info_score

from hexad import pictures
from hexad_splice.dna import Floats, Ints
from hexad_splice.window.networks import Classifier

MOST_WINDOWS, MOST_TOKENS = 400, 4_000
NEAR = 40  # tokens on each side of a site, which are taken to be exon and intron
CLUSTERS = 8


class Probe(NamedTuple):
    """Both measures of an encoder after one stage of training."""

    stage: str
    sccs: float
    nmi: list[float]  # for each layer
    points: list[list[float]]  # the best layer's tokens: two principal components, and 1 for exon


def probe(
    stage: str, classifier: Classifier, ids: Ints, is_site: np.ndarray, is_donor: np.ndarray
) -> Probe:
    """SCCS: Spearman's correlation of two windows' cosine with whether they share a label.

    NMI: between clusters of a layer's token vectors, and whether each token is exon or intron.
    """
    was_training, device = classifier.training, classifier.head.weight.device
    with torch.no_grad():
        batches = torch.split(torch.tensor(ids, device=device), 32)
        found = [torch.stack(classifier.eval().layers(batch)[1:]).cpu() for batch in batches]
    classifier.train(was_training)
    layers: Floats = torch.cat(found, 1).numpy()
    first = layers[-1, :, 0] / np.linalg.norm(layers[-1, :, 0], axis=1, keepdims=True)
    one, other = np.triu_indices(len(ids), 1)
    sccs = spearmanr((first @ first.T)[one, other], is_site[one] == is_site[other]).statistic

    middle = (ids != classifier.pad).sum(1, keepdims=True) // 2
    offset = np.arange(ids.shape[1]) - middle
    row, place = np.nonzero(is_site[:, None] & (abs(offset) < np.minimum(NEAR, middle - 1)))
    row, place = (x[:: len(row) // MOST_TOKENS + 1] for x in (row, place))
    if len(row) <= CLUSTERS:
        return Probe(stage, float(np.nan_to_num(sccs)), [0.0] * len(layers), [])
    is_exon = (offset[row, place] < 0) == is_donor[row]
    reduced = [PCA(min(16, len(row)), random_state=0).fit_transform(x[row, place]) for x in layers]
    clusters = (KMeans(CLUSTERS, n_init=3, random_state=0).fit_predict(x) for x in reduced)
    nmi = [float(normalized_mutual_info_score(is_exon, x)) for x in clusters]
    points = np.column_stack([reduced[np.argmax(nmi)][:, :2], is_exon]).round(2).tolist()
    return Probe(stage, float(np.nan_to_num(sccs)), nmi, points)


def picture(probes: Sequence[Probe]) -> bytes:
    figure = pictures.new_figure(13, 4.2)
    similarity, information, tokens = figure.subplots(1, 3)
    stages = [x.stage for x in probes]
    similarity.plot(stages, [x.sccs for x in probes], "o-", color=pictures.BLUE)
    similarity.set(title="SCCS of the [CLS] vector")
    for layer, values in enumerate(zip(*(x.nmi for x in probes), strict=True), 1):
        information.plot(stages, values, "o-", label=f"layer {layer}")
    information.set(title="NMI of token clusters with exon and intron")
    information.legend(frameon=False)
    for axes in (similarity, information):
        axes.tick_params("x", labelrotation=40, labelrotation_mode="xtick")
    points = np.reshape(probes[-1].points, (-1, 3))
    for value, (name, colour) in enumerate((("intron", pictures.BLUE), ("exon", pictures.ORANGE))):
        tokens.scatter(*points[points[:, 2] == value, :2].T, s=3, c=colour, alpha=0.5, label=name)
    tokens.set(title=f"Tokens in layer {np.argmax(probes[-1].nmi) + 1}, {stages[-1]} (PCA)")
    tokens.legend(frameon=False, markerscale=3)
    return pictures.png(figure)
