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
from .survey import Survey
from .thresholds import independent_looks, threshold

TREND_RATES = tuple(lib.DPT_TREND_RATE * lib.DPT_TREND_STEP**k for k in range(lib.DPT_TRENDS))
LEAST_ON_DELAY, MOST_ON_DELAY = 3, 12
_TESTS = len(TREND_RATES) + 2
_DRIFT = 0.2  # of the quick trend's limit: instruments drift more than any one log shows


@dataclass(frozen=True, eq=False)
class Residuals:
    """One output's held-out errors at each sample, NaN where there is none."""

    errors: Floats
    swing: Floats


def residuals_of(survey: Survey, output: int, learned: Learned) -> Residuals:
    examples = survey.examples(output, learned.features, np.arange(len(survey.usable)))
    examples = replace(examples, y=survey.readings(output))
    net = learned.estimate.net
    expected = np.clip(net.predict(examples.x), *learned.rails)
    swing = running_mean(np.abs(np.diff(expected, prepend=expected[0])), lib.DPT_SWING_RATE)
    errors = held_out_errors(net, learned.fold_steps, examples)
    return Residuals(np.where(survey.usable, errors, np.nan), swing)


def alarm_limits(
    sureness: Limits, residuals: Residuals, judged: Mask, gamma: float, rate: float
) -> Limits:
    """Set the limits for `rate` false alarms a sample. `judged` marks the samples that count."""
    errors, swing = residuals.errors[judged], residuals.swing[judged]
    swing_gain = _swing_gain(errors, swing)
    errors = errors / (1 + swing_gain * swing)
    rate /= _TESTS

    wild = np.abs(errors) > max(6 * typical_error(errors), gamma)
    glitch = int(run_lengths(wild).max(initial=0))
    on_delay = int(np.clip(glitch + 1 + glitch // 2, LEAST_ON_DELAY, MOST_ON_DELAY))
    calm = errors[~wild]

    means = [running_mean(calm, trend_rate) for trend_rate in TREND_RATES]
    # A slow mean is still rising from zero for most of a short log, and would look too quiet.
    risen = [1 - (1 - each) ** np.arange(1, len(calm) + 1) for each in TREND_RATES]
    trends = [
        threshold(mean / np.sqrt(share), rate) for mean, share in zip(means, risen, strict=True)
    ]
    least = 0.3 * gamma if typical_error(errors) < gamma / 6 else 0.0
    trends = [max(trend, least) for trend in trends]
    drift = _DRIFT * trends[0]
    trends = [trends[0], *(trend + drift for trend in trends[1:])]
    crossing = max(threshold(uniform_filter1d(calm, on_delay), rate), gamma, 1.2 * trends[0])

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


def is_drifting(residuals: Residuals, judged: Mask) -> bool:
    """Whether the residual wanders so slowly that the log holds only a few looks at it."""
    errors = residuals.errors[judged]
    return len(errors) > 100 and independent_looks(running_mean(errors, TREND_RATES[0])) < 10


def _swing_gain(errors: Floats, swing: Floats) -> float:
    """The k for which errors / (1 + k·swing) is likeliest to have one spread throughout."""
    if not swing.any():
        return 0.0
    size = np.minimum(np.abs(errors), 8 * typical_error(errors)) + 1e-12
    gains = np.concatenate([[0], np.geomspace(0.03, 30, 13) / swing.mean()])
    costs = [
        np.log(np.mean((size / (1 + k * swing)) ** 2)) / 2 + np.mean(np.log1p(k * swing))
        for k in gains
    ]
    return float(gains[np.argmin(np.array(costs) + 0.005 * (gains > 0))])
