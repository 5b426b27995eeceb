"""How high a statistic of the healthy residual may rise, for a given rate of false alarms."""

import numpy as np
from scipy import fft, special

from .arrays import Floats

_MOST_DEVIATIONS = 40.0


def independent_looks(series: Floats) -> float:
    """The degrees of freedom of the series' variance: n / Σρ², over all lags that stand out."""
    power = np.abs(fft.rfft(series - series.mean(), fft.next_fast_len(2 * len(series)))) ** 2
    covariance = fft.irfft(power)[: len(series) // 2]
    if covariance[0] <= 0:
        return float(len(series))
    likeness = covariance / covariance[0]
    lags = int(np.argmax(np.append(likeness, 0) < 0.05))
    return len(series) / float(2 * likeness[:lags] @ likeness[:lags] - 1)


def threshold(series: Floats, rate: float, allowed: float = 0.0) -> float:
    """The level that |series| should cross `rate` times a sample, in all the time to come.

    Rice's formula turns the rate into a tail probability. Student's t then allows for how little a
    short or slowly wandering log says of its own spread, and the log's own tail for heavy ones.
    What is `allowed` for drift elsewhere need not be allowed again for the log's shortness.
    """
    deviation = float(np.sqrt(np.mean(series**2)))
    if deviation == 0:
        return 0.0
    turns = max(float(np.std(np.diff(series))) / deviation / np.pi, 1e-4)
    level = np.sqrt(2 * np.log(max(turns / rate, 10)))
    looks = independent_looks(series)
    seen = min(max(3 / looks, 1e-4), 0.3)
    tail = float(np.quantile(np.abs(series), 1 - seen) / -special.ndtri(seen / 2))
    deviations = -float(special.stdtrit(max(looks, 1), special.ndtr(-level)))
    deviation = max(deviation, tail)
    return float(max(min(deviations, _MOST_DEVIATIONS) * deviation - allowed, level * deviation))
