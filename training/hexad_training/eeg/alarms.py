"""Score seizure forecasts by event (sensitivity, false alarms), beside a random predictor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import binom
from sklearn.metrics import roc_auc_score

from hexad.errors import BadInput
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.seizure.schemas import SeizureOptions
from hexad_eeg.seizure.task import make_detector
from hexad_training.eeg.timelines import UNLABELLED, Timeline

POSTICTAL = 1800  # seconds after a seizure in which an alarm is neither right nor wrong


class FoldPredictions(NamedTuple):
    """A fold's logits for the windows of a timeline that `mask` selects."""

    timeline: Timeline
    mask: np.ndarray
    logits: np.ndarray


def scores(
    folds: Sequence[FoldPredictions], config: EegConfig, options: SeizureOptions
) -> dict[str, tuple[float, float]]:
    """Return each metric as (model, random predictor with the same time in warning)."""
    labelled, predicted = [np.zeros((3, 0))], list[bool]()
    leads = list[float]()
    false_alarms = monitored = warned = 0
    for timeline, mask, logits in folds:
        times, y = timeline.times[mask], timeline.y[mask]
        amplitudes = None if timeline.amplitudes is None else timeline.amplitudes[mask]
        risk, alarm_indices = make_detector(config, options).update(times, logits, amplitudes)
        has_label, alarms = y != UNLABELLED, times[alarm_indices]
        labelled.append(np.stack([y, risk, logits])[:, has_label])
        for onset in np.unique(np.round(times + timeline.until[mask], 3)[y == 1]):
            in_time = (alarms >= onset - timeline.horizon) & (alarms <= onset - timeline.lead)
            predicted.append(bool(in_time.any()))
            leads += (onset - alarms[in_time][:1]).tolist()
        counted = timeline.since[mask] > POSTICTAL
        false_alarms += int(
            (counted & (timeline.until[mask] > timeline.horizon))[alarm_indices].sum()
        )
        latest = np.append(-np.inf, alarms)[np.searchsorted(alarms, times, "right")]
        monitored += int(counted.sum())
        warned += int((counted & (times - latest < timeline.horizon)).sum())
    # Pooled over the folds, since one threshold must serve them all.
    y, risk, logits = np.hstack(labelled)
    if len(set(y)) < 2:
        raise BadInput("scores need windows just before a seizure, and others an hour from any")
    share = warned / monitored
    return {
        "auc": (roc_auc_score(y, risk), 0.5),
        "auc_of_single_windows": (roc_auc_score(y, logits), 0.5),
        "sensitivity": (float(np.mean(predicted)), share),
        "false_alarms_an_hour": (
            false_alarms / (monitored * config.step / 3600),
            share * 60 / config.horizon,
        ),
        "time_in_warning": (share, share),
        "seizures": (len(predicted), len(predicted)),
        "p_against_random": (binom.sf(sum(predicted) - 1, len(predicted), share), 1),
        "median_lead_minutes": (
            float(np.median(leads or [0])) / 60,
            (config.lead + config.horizon) / 2,
        ),
        "accuracy": (np.mean((risk >= options.threshold) == y), np.mean(y == 0)),
    }
