"""The default decoder: ridge regression on the tangent features, and perhaps slow potentials."""

from itertools import product

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.linear_model import Ridge

from hexad_eeg.methods.config import EegConfig
from hexad_eeg.methods.decoder import Decoder
from hexad_eeg.methods.tangent import SLOW_BINS
from hexad_eeg.signal.channels import mirror_indices
from hexad_training.eeg.data import Trials
from hexad_training.eeg.splits import Method, blocks, by_run

# Penalties, for features whose squares sum to 1. Rhythms are so noisy that a heavy one is always
# best, and choosing among them on a few dozen trials would only add noise.
RHYTHM_PENALTY, CALIBRATION_PENALTY, PENALTY_GRID = 20, 4, (0.03, 0.3, 3, 30)
MANY_TRIALS = 150  # of one person, which can do with as light a penalty as a calibration
SLOW_WEIGHTS = (0.3, 1)  # of the slow potentials, against the rhythms
DIAGONAL = 2  # the weight of a channel's own power, against that of a pair's covariance


class RidgeMethod(Method):
    """Class-balanced ridge regression, with its scaling and temperature chosen on inner folds."""

    def __init__(self, trials: Trials, config: EegConfig) -> None:
        super().__init__(trials, config)
        preprocessing, size = config.preparation, self.features.shape[1]
        self._rhythms = (
            0
            if preprocessing.table
            else size - config.slow * SLOW_BINS * len(preprocessing.channels)
        )
        # Feature groups, as projection matrices, which are weighted separately.
        whole = sparse.identity(size, np.float32, format="csc")
        self._parts = [whole[:, : self._rhythms]] if self._rhythms else []
        if (
            self._rhythms
            and len(trials.names) == 2
            and (homologues := mirror_indices(preprocessing.channels))
        ):
            rows, columns = np.triu_indices(len(homologues))
            places = np.zeros((len(homologues),) * 2, int)
            places[rows, columns] = places[columns, rows] = range(len(rows))
            own = np.arange(self._rhythms)
            homologue = (
                own
                - own % len(rows)
                + places[homologues][:, homologues][rows, columns][own % len(rows)]
            )
            differences = whole[:, own] - whole[:, homologue]
            sums = whole[:, own] + whole[:, homologue]
            self._parts = [
                x
                for x in (differences[:, own < homologue], sums[:, own <= homologue])
                if x.shape[1]
            ]
        self._rest = whole[:, self._rhythms :]

    def _scalings(self, x: np.ndarray, targets: np.ndarray) -> list[sparse.csc_matrix]:
        """Return candidate feature scalings, as projection matrices.

        Left against right shows in the difference of the hemispheres, and hands against feet in
        their sum. Each is weighted by how far its correlations with the label exceed chance.
        """

        def standard(part: sparse.csc_matrix) -> sparse.csc_matrix:
            deviation = (x @ part).std(0)
            return part @ sparse.diags(1 / (deviation + 1e-3 * deviation.mean() + 1e-20))

        parts, label = list(map(standard, self._parts)), targets[:, 0] / targets[:, 0].std()
        excess = np.array(
            [max(np.mean((label @ x @ part) ** 2) / len(x) - 1, 0) + 0.15 for part in parts]
        )
        rhythms = [
            part * np.sqrt(weight / excess.max())
            for part, weight in zip(parts, excess, strict=True)
        ]
        choices = [rhythms] if rhythms else []
        if self._rest.shape[1]:
            rest = standard(self._rest) * np.sqrt(max(self._rhythms / self._rest.shape[1], 1))
            choices += [[*rhythms, rest * x] for x in SLOW_WEIGHTS if rhythms] + [[rest]]
        stacked = (sparse.hstack(choice, "csc") for choice in choices)
        return [(m / np.sqrt((x @ m).var(0).sum() + 1e-20)).astype(np.float32) for m in stacked]

    def fit(
        self, rows: np.ndarray, prior: Decoder | None, source: np.ndarray | None = None
    ) -> Decoder:
        """Fit on `rows`; with a `prior`, fit its residuals and add the two."""
        x, y, classes = self.features[rows], self.trials.y[rows], len(self.trials.names)
        # Classes weigh alike: under so heavy a penalty, one trial more of a class would decide.
        sample_weight = (len(y) / classes / np.bincount(y)[y]).astype(np.float32)
        targets, centre = np.eye(classes, dtype=np.float32)[y], np.average(x, 0, sample_weight)
        before = {"weight": np.zeros((x.shape[1], classes), "f4"), "bias": np.zeros(classes, "f4")}
        if prior:
            before = {key: prior.weights[key] / prior.weights["gain"] for key in before}
        known = x @ before["weight"] + before["bias"]
        residuals, x = targets - 1 / classes - known, x - centre
        held = [
            np.isin(rows, part)
            for part in by_run(self.trials, rows, 3) or blocks(self.trials, rows, 3)
        ]
        is_ample = len(y) >= MANY_TRIALS and len(set(self.trials.people[rows])) == 1
        penalty = CALIBRATION_PENALTY if prior or is_ample else RHYTHM_PENALTY
        penalties = PENALTY_GRID if self._rest.shape[1] else (penalty,)
        # A calibration's residuals are too few to tell their main patterns from the rest.
        is_sharpened = self.config.recentre and not prior

        def solve(scaling: sparse.csc_matrix, penalty: float, kept: np.ndarray) -> np.ndarray:
            ridge = Ridge(penalty, fit_intercept=False)
            ridge.fit(x[kept] @ scaling, residuals[kept], sample_weight[kept])
            weight, width = scaling @ ridge.coef_.T, len(self.config.preparation.channels)
            if is_sharpened and (own := weight[: self._rhythms]).any():
                own[:] = _sharpened(own, x[kept, : self._rhythms], width)
            return weight

        tried = []
        for scaling, penalty in product(self._scalings(x, targets - targets.mean(0)), penalties):
            held_out_scores = known.copy()
            for out in filter(lambda out: not out.all(), held):
                held_out_scores[out] += x[out] @ solve(scaling, penalty, ~out)
            tried.append((*_fit_temperature(held_out_scores, y, prior), scaling, penalty))
        _, gain, scaling, penalty = min(tried, key=lambda attempt: attempt[0])
        added = solve(scaling, penalty, np.ones(len(y), bool))
        weights = {"weight": before["weight"] + added, "bias": before["bias"] - centre @ added}
        weights = {key: gain * value for key, value in weights.items()} | {"gain": np.array([gain])}
        return Decoder(
            self.config, {key: value.astype(np.float32) for key, value in weights.items()}
        )


def _sharpened(weight: np.ndarray, x: np.ndarray, width: int) -> np.ndarray:
    """Favour the few spatial patterns that carry most of `weight`, [feature, class], as CSP does.

    A band's weights are a symmetric matrix, whose eigenvectors are spatial filters. A few belong to
    the motor cortex and the rest to noise, so the eigenvalues are squared, keeping their signs. The
    result is scaled to give outputs as large as before on `x`.
    """
    (rows, columns), classes, eye = np.triu_indices(width), weight.shape[1], np.eye(width)
    matrices = np.zeros((classes, len(weight) // len(rows), width, width))
    matrices[..., rows, columns] = weight.T.reshape(classes, -1, len(rows))
    matrices = (matrices + matrices.swapaxes(-1, -2)) / 2 * (1 + (DIAGONAL - 1) * eye)
    values, vectors = np.linalg.eigh(matrices)
    matrices = (vectors * (values * abs(values))[..., None, :]) @ vectors.swapaxes(-1, -2)
    sharp = (matrices * (2 - eye))[..., rows, columns].reshape(classes, -1).T
    sharp = (sharp / (abs(sharp).max() + 1e-30)).astype(np.float32)
    return sharp * (np.linalg.norm(x @ weight) / (np.linalg.norm(x @ sharp) + 1e-20))


def _fit_temperature(
    held_out_scores: np.ndarray, y: np.ndarray, prior: Decoder | None
) -> tuple[float, float]:
    """Temperature scaling: return the held-out loss at the best gain, and that gain."""
    usual = np.log(prior.weights["gain"][0] if prior else 4)

    def loss(power: float) -> float:
        return (power - usual) ** 2 / 2 - log_softmax(np.exp(power) * held_out_scores, 1)[
            range(len(y)), y
        ].sum()

    best = minimize_scalar(loss, bounds=(-3, 6))
    return best.fun, float(np.exp(best.x))
