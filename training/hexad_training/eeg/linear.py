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
            choices += [[*rhythms, rest], [rest]] if rhythms else [[rest]]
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
        penalties = (
            PENALTY_GRID
            if self._rest.shape[1]
            else [CALIBRATION_PENALTY if prior else RHYTHM_PENALTY]
        )
        tried = []
        for scaling, penalty in product(self._scalings(x, targets - targets.mean(0)), penalties):
            z, held_out_scores = x @ scaling, known.copy()
            for out in filter(lambda out: not out.all(), held):
                held_out_scores[out] += (
                    Ridge(penalty, fit_intercept=False)
                    .fit(z[~out], residuals[~out], sample_weight[~out])
                    .predict(z[out])
                )
            tried.append((*_fit_temperature(held_out_scores, y, prior), scaling, penalty))
        _, gain, scaling, penalty = min(tried, key=lambda attempt: attempt[0])
        added = (
            scaling
            @ Ridge(penalty, fit_intercept=False).fit(x @ scaling, residuals, sample_weight).coef_.T
        )
        weights = {"weight": before["weight"] + added, "bias": before["bias"] - centre @ added}
        weights = {key: gain * value for key, value in weights.items()} | {"gain": np.array([gain])}
        return Decoder(
            self.config, {key: value.astype(np.float32) for key, value in weights.items()}
        )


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
