"""Score seizure forecasts as a patient would feel them, beside a random predictor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import binom
from sklearn.metrics import roc_auc_score

from hexad.errors import BadInput
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.seizure.schemas import Watching
from hexad_eeg.seizure.task import watch_for
from hexad_training.eeg.timelines import UNSURE, Timeline

AFTERMATH = 1800  # seconds after a seizure in which an alarm is neither right nor wrong


class Tested(NamedTuple):
    timeline: Timeline
    mask: np.ndarray
    logits: np.ndarray


def scores(
    folds: Sequence[Tested], design: EegConfig, options: Watching
) -> dict[str, tuple[float, float]]:
    """Each with that of alarms at random, which are on for as much of the time."""
    labelled, caught = [np.zeros((3, 0))], list[bool]()
    false = watched = warned = 0
    for line, mask, logits in folds:
        times, y = line.times[mask], line.y[mask]
        risk, sounded = watch_for(design, options).feed(times, logits)
        sure, alarms = y != UNSURE, times[sounded]
        labelled.append(np.stack([y, risk, logits])[:, sure])
        for onset in np.unique(np.round(times + line.until[mask], 3)[y == 1]):
            caught.append(bool(((alarms >= onset - line.horizon) & (alarms <= onset)).any()))
        counted = line.since[mask] > AFTERMATH
        false += int((counted & (line.until[mask] > line.horizon))[sounded].sum())
        latest = np.append(-np.inf, alarms)[np.searchsorted(alarms, times, "right")]
        watched += int(counted.sum())
        warned += int((counted & (times - latest < line.horizon)).sum())
    # Pooled over the folds, since one threshold must serve them all.
    y, risk, logits = np.hstack(labelled)
    if len(set(y)) < 2:
        raise BadInput("scores need windows just before a seizure, and others an hour from any")
    share = warned / watched
    return {
        "auc": (roc_auc_score(y, risk), 0.5),
        "auc_of_single_windows": (roc_auc_score(y, logits), 0.5),
        "sensitivity": (float(np.mean(caught)), share),
        "false_alarms_an_hour": (
            false / (watched * design.step / 3600),
            share * 60 / design.horizon,
        ),
        "time_in_warning": (share, share),
        "seizures": (len(caught), len(caught)),
        "p_against_random": (binom.sf(sum(caught) - 1, len(caught), share), 1),
        "accuracy": (np.mean((risk >= options.threshold) == y), np.mean(y == 0)),
    }
