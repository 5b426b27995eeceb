"""One output's alarm limits, from its residuals on held-out blocks of time."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from dutypoint_edge._native import lib
from dutypoint_edge.model import Limits

from .arrays import Floats, Mask, run_lengths
from .dynamics import running_mean
from .holdout import held_out_errors
from .levenberg import typical_error
from .output import Learned
from .signals import resolution
from .survey import Survey
from .thresholds import independent_looks, threshold

TREND_RATES = tuple(lib.DPT_TREND_RATE * lib.DPT_TREND_STEP**k for k in range(lib.DPT_TRENDS))
LEAST_ON_DELAY, MOST_ON_DELAY = 3, 12
_TESTS = len(TREND_RATES) + 2
_DRIFT = 0.005  # of a signal's largest reading, which stands for its instrument's span
_NOISE_WINDOW = 32


@dataclass(frozen=True, eq=False)
class Residuals:
    """One output's held-out errors at each sample, NaN where there is none.

    `spread` is the usual √(rᵀPr), and `step` the resolution of the readings.
    """

    errors: Floats
    swing: Floats
    spread: float
    step: float

    def only(self, rows: Mask) -> "Residuals":
        return replace(self, errors=self.errors[rows], swing=self.swing[rows])


def residuals_of(survey: Survey, output: int, learned: Learned) -> Residuals:
    examples = survey.examples(output, learned.features, np.arange(len(survey.usable)))
    examples = replace(examples, y=survey.readings(output))
    net = learned.estimate.net
    expected = np.clip(net.predict(examples.x), *learned.rails)
    swing = running_mean(np.abs(np.diff(expected, prepend=expected[0])), lib.DPT_SWING_RATE)
    errors = held_out_errors(net, learned.fold_steps, examples)
    # Where prediction and reading both rest on a rail, the error of zero says nothing of the noise.
    errors[~survey.usable | ((errors == 0) & np.isin(examples.y, learned.rails))] = np.nan
    spread = learned.widths[1] / 2 - learned.estimate.gamma
    return Residuals(errors, swing, spread, resolution(examples.y[~np.isnan(errors)]))


def alarm_limits(sureness: Limits, residuals: Residuals, gamma: float, rate: float) -> Limits:
    """Set the limits for `rate` false alarms a sample, from the residuals that were judged."""
    swing_gain = _swing_gain(residuals.errors, residuals.swing)
    weights = 1 / (1 + swing_gain * residuals.swing)
    errors, weight = residuals.errors * weights, float(np.median(weights))
    gamma *= weight
    rate /= _TESTS

    wild = np.abs(errors) > max(6 * typical_error(errors), gamma)
    glitch = int(run_lengths(wild).max(initial=0))
    on_delay = int(np.clip(glitch + 1 + glitch // 2, LEAST_ON_DELAY, MOST_ON_DELAY))
    calm = errors[~wild]

    def limit(series: Floats) -> float:
        # The monitor adds the model's spread, whose usual part is in held-out errors already.
        level = max(threshold(series, rate, sureness.drift * weight), residuals.step / 2 * weight)
        return max(level - residuals.spread * weight, level / 2)

    means = [running_mean(calm, trend_rate) for trend_rate in TREND_RATES]
    # A slow mean is still rising from zero for most of a short log, and would look too quiet.
    risen = [1 - (1 - each) ** np.arange(1, len(calm) + 1) for each in TREND_RATES]
    trends = [limit(mean / np.sqrt(share)) for mean, share in zip(means, risen, strict=True)]
    crossing = max(limit(uniform_filter1d(calm, on_delay)), gamma, 1.2 * trends[0])

    scatter = np.abs(calm[1:] - means[0][:-1])
    usual = float(scatter.mean())
    roughness = threshold(running_mean(scatter - usual, lib.DPT_ROUGHNESS_RATE), rate)
    return replace(
        sureness,
        crossing=crossing,
        trends=tuple(trends),
        roughness=max(roughness, 0.1 * gamma) + 0.5 * usual,
        usual_roughness=usual,
        swing_gain=swing_gain,
        on_delay=on_delay,
    )


def drift_allowance(
    survey: Survey, output: int, reach: tuple[float, ...], errors: Floats, period: float
) -> float:
    """How far the zeros of the output's and the inputs' instruments may carry the residual.

    No log of a day shows a month's drift, so this is what field transmitters are specified to. An
    instrument that is quiet over a second is steady too, so their noise bounds it.
    """
    shifts = [
        _DRIFT * (abs(signal.centre) / signal.scale + 1)
        for signal in (survey.signals[survey.input_count + output], *survey.signals)
    ]
    specified = shifts[0] + float(np.dot(reach, shifts[1 : 1 + len(reach)]))
    length = min(_NOISE_WINDOW, len(errors) // 4)
    noise = typical_error(uniform_filter1d(errors, length)) * np.sqrt(length)
    return min(specified, float(noise * np.clip(np.sqrt(period), 0.25, 1)))


def is_drifting(errors: Floats) -> bool:
    """Whether the residual wanders so slowly that the log holds only a few looks at it."""
    return len(errors) > 100 and independent_looks(running_mean(errors, TREND_RATES[0])) < 10


def _swing_gain(errors: Floats, swing: Floats) -> float:
    """The k for which errors / (1 + k·swing) is likeliest to have one spread throughout."""
    if not swing.any():
        return 0.0
    size = np.minimum(np.abs(errors), 8 * typical_error(errors)) + 1e-12
    gains = np.concatenate([[0], np.geomspace(0.03, 3, 9) / swing.mean()])
    costs = [
        np.log(np.mean((size / (1 + k * swing)) ** 2)) / 2 + np.mean(np.log1p(k * swing))
        for k in gains
    ]
    return float(gains[np.argmin(np.array(costs) + 0.005 * (gains > 0))])
