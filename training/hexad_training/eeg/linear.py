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
from hexad_eeg.signal.channels import mirrored
from hexad_training.eeg.data import Trials
from hexad_training.eeg.splits import Method, blocks, by_run

# Penalties, for features whose squares sum to 1. Rhythms are so noisy that a heavy one is always
# best, and choosing among them on a few dozen trials would only add noise.
RHYTHMS, CALIBRATION, OTHERS = 20, 4, (0.03, 0.3, 3, 30)


class Linear(Method):
    def __init__(self, trials: Trials, design: EegConfig) -> None:
        super().__init__(trials, design)
        how, size = design.preparation, self.described.shape[1]
        self._rhythms = 0 if how.table else size - design.slow * SLOW_BINS * len(how.channels)
        # Parts of the features, each a matrix that makes them: they may deserve different trust.
        whole = sparse.identity(size, np.float32, format="csc")
        self._parts = [whole[:, : self._rhythms]] if self._rhythms else []
        if self._rhythms and len(trials.names) == 2 and (twins := mirrored(how.channels)):
            rows, columns = np.triu_indices(len(twins))
            places = np.zeros((len(twins),) * 2, int)
            places[rows, columns] = places[columns, rows] = range(len(rows))
            own = np.arange(self._rhythms)
            twin = own - own % len(rows) + places[twins][:, twins][rows, columns][own % len(rows)]
            sides, alike = whole[:, own] - whole[:, twin], whole[:, own] + whole[:, twin]
            self._parts = [x for x in (sides[:, own < twin], alike[:, own <= twin]) if x.shape[1]]
        self._rest = whole[:, self._rhythms :]

    def _scalings(self, x: np.ndarray, targets: np.ndarray) -> list[sparse.csc_matrix]:
        """Left against right shows in the difference of the hemispheres, and hands against feet in
        their sum. Each is weighed by how far its correlations with the label exceed chance."""

        def standard(part: sparse.csc_matrix) -> sparse.csc_matrix:
            spread = (x @ part).std(0)
            return part @ sparse.diags(1 / (spread + 1e-3 * spread.mean() + 1e-20))

        parts, label = list(map(standard, self._parts)), targets[:, 0] / targets[:, 0].std()
        excess = np.array(
            [max(np.mean((label @ x @ part) ** 2) / len(x) - 1, 0) + 0.15 for part in parts]
        )
        rhythms = [
            part * np.sqrt(trust / excess.max()) for part, trust in zip(parts, excess, strict=True)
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
        x, y, classes = self.described[rows], self.trials.y[rows], len(self.trials.names)
        # Classes weigh alike: under so heavy a penalty, one trial more of a class would decide.
        say = (len(y) / classes / np.bincount(y)[y]).astype(np.float32)
        targets, centre = np.eye(classes, dtype=np.float32)[y], np.average(x, 0, say)
        before = {"weight": np.zeros((x.shape[1], classes), "f4"), "bias": np.zeros(classes, "f4")}
        if prior:
            before = {key: prior.weights[key] / prior.weights["gain"] for key in before}
        known = x @ before["weight"] + before["bias"]
        left, x = targets - 1 / classes - known, x - centre
        held = [
            np.isin(rows, part)
            for part in by_run(self.trials, rows, 3) or blocks(self.trials, rows, 3)
        ]
        penalties = OTHERS if self._rest.shape[1] else [CALIBRATION if prior else RHYTHMS]
        tried = []
        for scaling, penalty in product(self._scalings(x, targets - targets.mean(0)), penalties):
            z, guess = x @ scaling, known.copy()
            for out in filter(lambda out: not out.all(), held):
                guess[out] += (
                    Ridge(penalty, fit_intercept=False)
                    .fit(z[~out], left[~out], say[~out])
                    .predict(z[out])
                )
            tried.append((*_temper(guess, y, prior), scaling, penalty))
        _, gain, scaling, penalty = min(tried, key=lambda attempt: attempt[0])
        added = scaling @ Ridge(penalty, fit_intercept=False).fit(x @ scaling, left, say).coef_.T
        weights = {"weight": before["weight"] + added, "bias": before["bias"] - centre @ added}
        weights = {key: gain * value for key, value in weights.items()} | {"gain": np.array([gain])}
        return Decoder(
            self.design, {key: value.astype(np.float32) for key, value in weights.items()}
        )


def _temper(guess: np.ndarray, y: np.ndarray, prior: Decoder | None) -> tuple[float, float]:
    """The loss of held-out guesses at the factor that makes them logits, and that factor."""
    usual = np.log(prior.weights["gain"][0] if prior else 4)

    def loss(power: float) -> float:
        return (power - usual) ** 2 / 2 - log_softmax(np.exp(power) * guess, 1)[
            range(len(y)), y
        ].sum()

    best = minimize_scalar(loss, bounds=(-3, 6))
    return best.fun, float(np.exp(best.x))
