"""Setting a model's limits, with the C monitor as the judge of what they do to the healthy log."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dutypoint_edge.model import Limits, Model
from dutypoint_edge.monitor import Monitor
from dutypoint_edge.verdict import STATUSES, Status

from ..verdicts import verdict_records
from .drift import drift_allowance, is_drifting
from .limits import alarm_limits, residuals_of
from .output import Learned
from .recording import Recording
from .starts import learn_starts
from .survey import Survey
from .weighting import widening

_CHUNK = 100_000
_WIDENING = 1.15


def output_statuses(model: Model, recording: Recording) -> NDArray[np.uint8]:
    """Each output's status code at each sample: [outputs, samples]."""
    monitor = Monitor(model)
    chunks = []
    for start in range(0, len(recording), _CHUNK):
        part = slice(start, start + _CHUNK)
        raw = monitor.replay(recording.values[part], recording.missed[part])
        chunks.append(verdict_records(model, raw)["outputs"]["status"].astype(np.uint8))
    return np.concatenate(chunks).T


def calibrate(
    model: Model, survey: Survey, learned: Sequence[Learned], rate: float
) -> tuple[Model, list[dict[str, Any]]]:
    """Close the open limits of `model`, for `rate` false alarms a sample over all outputs.

    Also returns what was found of each output on the way.
    """
    residuals = [residuals_of(survey, output, own) for output, own in enumerate(learned)]
    if model.gate:
        model = learn_starts(model, model.gate, survey, residuals)
    judged = output_statuses(model, survey.recording) == STATUSES.index(Status.HEALTHY)
    limits, found = [], []
    for output, (own, sureness) in enumerate(zip(learned, model.limits, strict=True)):
        read = ~np.isnan(residuals[output].errors)
        rows = read & judged[output]
        steady = residuals[output].only(rows if rows.sum() > read.sum() / 4 else read)
        drift = drift_allowance(survey, output, own, steady.errors, model.period or 1.0)
        limits.append(
            alarm_limits(sureness, steady, drift, own.estimate.gamma, rate / len(learned))
        )
        usual = float(np.median(widening(limits[-1], steady.expected, steady.swing)))
        found.append({"drifting": is_drifting(steady.errors), "usual_widening": usual})
    return _quiet(replace(model, limits=tuple(limits)), survey.recording, rate), found


def _quiet(model: Model, recording: Recording, rate: float) -> Model:
    """Widen the limits of each output that raises more alarms on the healthy log than its share."""
    recording = recording.only(~recording.settled)  # a monitor never meets such samples
    allowed = int(rate * len(recording) / len(model.limits))
    for attempt in range(1, 12):
        faulty = output_statuses(model, recording) == STATUSES.index(Status.FAULT)
        alarms = (np.diff(faulty.astype(np.int8), prepend=0) == 1).sum(axis=1)
        if (alarms <= allowed).all():
            break
        limits = [
            widened(each, _WIDENING**attempt) if count > allowed else each
            for each, count in zip(model.limits, alarms, strict=True)
        ]
        model = replace(model, limits=tuple(limits))
    return model


def widened(limits: Limits, factor: float) -> Limits:
    return replace(
        limits,
        crossing=limits.crossing * factor,
        trends=tuple(trend * factor for trend in limits.trends),
        roughness=limits.roughness * factor,
    )
