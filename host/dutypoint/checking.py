"""`check`: a log through the C monitor."""

import pandas as pd

from dutypoint_edge.model import Model
from dutypoint_edge.monitor import Monitor

from .logs import LogSource, ReadOptions, align, as_log
from .logs.options import AS_FOUND
from .verdicts import verdict_table


def check(model: Model, log: LogSource, *, options: ReadOptions = AS_FOUND) -> pd.DataFrame:
    """One verdict for each row of the log, in time order. docs/verdicts.md lists the columns."""
    read = as_log(log, model.names, options)
    samples = align(read, model.period)
    raw = Monitor(model).replay(samples.values, samples.missed)
    table = verdict_table(model, raw, samples.time, samples.missed)
    if len(samples) < len(read):
        table = table.take(samples.sample_of_row).reset_index(drop=True).assign(time=read.time)
    return table
