"""What a model with a running condition must know of starts, run-downs and dry runs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dutypoint_edge.model import UNBOUNDED, Gate, Model

from .arrays import Floats, Mask, Rows, run_lengths, since
from .limits import Residuals
from .survey import Survey

LEAST_START, UNSEEN_START, MOST_START = 5, 30, 300  # samples
_ANY_ERROR = 1e6


def learn_starts(model: Model, gate: Gate, survey: Survey, residuals: Sequence[Residuals]) -> Model:
    """Where the log holds no start, nothing is judged during one."""
    readings = survey.recording.values[:, gate.signal]
    usual = _least_usual(survey, readings)
    cruising = usual - 0.1 * abs(usual) if gate.high >= UNBOUNDED else -UNBOUNDED
    stopped = ~survey.running & ~np.isnan(readings)
    slow = survey.running & (readings < cruising)
    age = np.where(np.maximum.accumulate(stopped), since(stopped), MOST_START + 1)

    samples = UNSEEN_START
    if (survey.running & (age == 1)).any():
        lengths = [
            _time_to_calm(age, own.errors, network.gamma)
            for own, network in zip(residuals, model.networks, strict=True)
        ]
        ramps = run_lengths(slow)
        ramp = np.quantile(ramps, 0.9) if len(ramps) else 0
        samples = int(np.clip(1.5 * max(ramp, *lengths), LEAST_START, MOST_START))
    changing = slow | (survey.running & (age <= samples))
    limits = [
        replace(
            limits,
            start_error=_start_error(own.errors, changing & (age <= MOST_START), changing),
            collapse=_collapse(survey, output),
        )
        for output, (own, limits) in enumerate(zip(residuals, model.limits, strict=True))
    ]
    gate = replace(gate, start_samples=samples, cruising=cruising)
    return replace(model, gate=gate, limits=tuple(limits))


def _time_to_calm(age: Rows, errors: Floats, gamma: float) -> int:
    """Samples after a start until the residual stays inside the band in most starts."""
    early = (age <= MOST_START) & ~np.isnan(errors)
    counts = np.bincount(age[early], minlength=MOST_START + 1)
    wide = np.bincount(age[early], np.abs(errors[early]) > 1.5 * gamma, MOST_START + 1) > counts / 3
    calm = np.convolve(wide[1:], np.ones(10), "valid") == 0
    return int(np.argmax(np.append(calm, True)))


def _start_error(errors: Floats, starting: Mask, changing: Mask) -> float:
    read = ~np.isnan(errors)
    return (
        2 * float(np.abs(errors[changing & read]).max()) if (starting & read).any() else _ANY_ERROR
    )


def _least_usual(survey: Survey, readings: NDArray[np.float32]) -> float:
    """The low end of a running signal in any log. A short test may go lower than months of duty."""
    good = survey.running & ~np.isnan(readings)
    logs = np.split(readings[good], np.flatnonzero(np.diff(survey.recording.part[good])) + 1)
    return min(float(np.quantile(each, 0.02)) for each in logs)


def _collapse(survey: Survey, output: int) -> float:
    """A size of reading far under any of the running machine's; 0 if those come near zero."""
    index = survey.input_count + output
    least = _least_usual(survey, np.abs(survey.recording.values[:, index]))
    series = survey.scaled[index][survey.running]
    noise = float(np.median(np.abs(np.diff(series[~np.isnan(series)]))))
    return least / 4 if least > 10 * noise * survey.signals[index].scale else 0.0
