"""Leaving stretches of time out of a log."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from .log import Log


def leave_out(log: Log, periods: Sequence[str]) -> Log:
    """Drop the rows within each "START..END"; either end may be left open."""
    keep = np.ones(len(log), bool)
    parse = pd.Timestamp if isinstance(log.time, pd.DatetimeIndex) else float
    for period in periods:
        start, _, end = period.partition("..")
        after = log.time >= parse(start) if start else True
        keep &= ~(after & (log.time <= parse(end) if end else np.ones(len(log), bool)))
    seconds = log.seconds[keep]
    signals = log.signals[keep].reset_index(drop=True)
    return replace(log, signals=signals, time=log.time[keep], seconds=seconds - seconds[:1])
