"""The paper's picture: a test model's hidden layer, with the poisoned rows marked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA

from hexad import pictures
from hexad.progress import printable


@dataclass(frozen=True)
class Panel:
    """One scatter plot: each row's hidden vector, its label, and whether it is poisoned."""

    title: str
    hidden: np.ndarray
    labels: np.ndarray
    poisoned: np.ndarray


def draw(rows: Sequence[Sequence[Panel]], names: Sequence[str]) -> bytes:
    figure = pictures.new_figure(11, 4.5 * len(rows))
    grid = figure.subplots(len(rows), len(rows[0]), squeeze=False)
    for axes, panel in zip(grid.flat, (panel for row in rows for panel in row), strict=True):
        points = PCA(2, random_state=0).fit_transform(panel.hidden)
        for label, name in enumerate(names):
            shown = points[(panel.labels == label) & ~panel.poisoned]
            axes.scatter(*shown.T, s=6, alpha=0.5, label=f"clean: {printable(name)}")
        axes.scatter(*points[panel.poisoned].T, s=14, c="black", marker="x", label="poisoned")
        axes.set(title=panel.title, xlabel="first principal component", ylabel="second")
    for text in grid[0, 0].legend(frameon=False).get_texts():
        text.set_parse_math(False)  # a label may hold dollar signs
    return pictures.png(figure)
