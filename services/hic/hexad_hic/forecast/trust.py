"""What the backtest says of a forecast, in words."""

from collections.abc import Sequence

from hexad_hic.forecast.schemas import Backtest

BASELINES = {
    "last": "the last map",
    "mean": "the mean",
    "blurred": "the blurred mean",
    "blurred_more": "the more blurred mean",
}
SCORES = {"pearson": "Pearson", "hicrep": "HiCRep"}


def losses(backtest: Backtest | None) -> list[str]:
    """Return each score by which a trivial forecast did better, to the three decimals shown."""
    found = []
    for score, title in SCORES.items():
        if backtest:
            own, (name, best) = getattr(backtest, score), backtest.best_baseline(score)
            if round(own, 3) < round(best, 3):
                found.append(f"{title} {own:.3f} against {best:.3f} for {BASELINES[name]}")
    return found


def warnings(backtest: Backtest | None, names: Sequence[str]) -> list[str]:
    """Return the reasons to doubt a forecast from the maps `names`, the gravest first."""
    if not backtest:
        return [
            "this forecast is untested: a backtest needs three maps, with contacts in the same bins"
        ]
    if not (lost := losses(backtest)):
        return []
    if len(lost) < len(SCORES):
        return [f"the backtest loses to a trivial forecast by one of its two scores: {lost[0]}"]
    return [
        "do not trust this forecast: its backtest loses to a trivial one, with "
        + ", and ".join(lost),
        f"check that the maps are in time order; the order used was {', '.join(names)}",
    ]
