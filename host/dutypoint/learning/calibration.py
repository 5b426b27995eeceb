"""Setting a model's limits, with the C monitor as the judge of what they do to the healthy log."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dutypoint_edge.model import UNBOUNDED, Limits, Model
from dutypoint_edge.monitor import Monitor
from dutypoint_edge.verdict import STATUSES, Status

from ..verdicts import verdict_records
from .arrays import Mask, since
from .limits import Residuals, alarm_limits, drift_allowance, is_drifting, residuals_of
from .output import Learned
from .recording import Recording
from .survey import Survey

LEAST_START, MOST_START = 5, 300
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
    judged = output_statuses(model, survey.recording) == STATUSES.index(Status.HEALTHY)
    limits, found, start_samples = [], [], LEAST_START
    for output, (own, sureness) in enumerate(zip(learned, model.limits, strict=True)):
        residuals = residuals_of(survey, output, own)
        gamma = own.estimate.gamma
        samples, start_error = _after_starts(survey, residuals, gamma)
        read = ~np.isnan(residuals.errors)
        rows = read & judged[output] & (since(~survey.running) > samples)
        residuals = residuals.only(rows if rows.sum() > read.sum() / 4 else read)
        sureness = replace(
            sureness,
            start_error=start_error,
            collapse=_collapse(survey, output) if model.gate else 0.0,
            drift=drift_allowance(
                survey, output, sureness.reach, residuals.errors, model.period or 1.0
            ),
        )
        limits.append(alarm_limits(sureness, residuals, gamma, rate / len(learned)))
        widening = 1 + limits[-1].swing_gain * float(np.median(residuals.swing))
        found.append({"drifting": is_drifting(residuals.errors), "usual_widening": widening})
        start_samples = max(start_samples, samples)
    gate = model.gate
    if gate:
        usual = float(np.quantile(survey.recording.values[survey.running, gate.signal], 0.02))
        cruising = usual - 0.1 * abs(usual) if gate.high >= UNBOUNDED else -UNBOUNDED
        gate = replace(gate, start_samples=start_samples, cruising=cruising)
    return _quiet(replace(model, limits=tuple(limits), gate=gate), survey.recording, rate), found


def _after_starts(survey: Survey, residuals: Residuals, gamma: float) -> tuple[int, float]:
    """How long the residual stays wide after a start, and how wide it gets."""
    age = since(~survey.running)
    started: Mask = np.maximum.accumulate(~survey.running) & (age > 0) & (age <= MOST_START)
    started &= ~np.isnan(residuals.errors)
    if not started.any():
        # No start was logged, so nothing is known of one.
        return 2 * LEAST_START, 1e3
    size = np.abs(residuals.errors[started])
    counts = np.bincount(age[started], minlength=MOST_START + 1)
    wide = np.bincount(age[started], size > 1.5 * gamma, MOST_START + 1) > counts / 3
    calm = np.convolve(wide[1:], np.ones(10), "valid") == 0
    length = int(np.argmax(np.append(calm, True)))
    samples = min(max(LEAST_START, length + length // 2), MOST_START)
    return samples, 2 * float(size[age[started] <= samples].max(initial=0))


def _collapse(survey: Survey, output: int) -> float:
    """A size of reading far under any of the running machine's; 0 if those come near zero."""
    index = survey.input_count + output
    least = float(np.nanquantile(np.abs(survey.recording.values[survey.running, index]), 0.02))
    noise = float(np.nanmedian(np.abs(np.diff(survey.scaled[index][survey.running]))))
    return least / 4 if least > 10 * noise * survey.signals[index].scale else 0.0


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
