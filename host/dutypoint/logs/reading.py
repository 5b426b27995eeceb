"""From a file, a table or arrays to a `Log`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dutypoint_edge.errors import InputError
from dutypoint_edge.files import StrPath

from .log import Log
from .options import AS_FOUND, ReadOptions

LogSource = Log | StrPath | pd.DataFrame | Mapping[str, ArrayLike]


def read_log(
    path: StrPath, columns: Sequence[str] | None = None, options: ReadOptions = AS_FOUND
) -> Log:
    """Read a log file."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    with Path(path).open(encoding="utf-8") as file:
        separator = ";" if ";" in file.readline() else ","
    return replace(as_log(pd.read_csv(path, sep=separator), columns), name=Path(path).name)


def as_log(
    source: LogSource, columns: Sequence[str] | None = None, options: ReadOptions = AS_FOUND
) -> Log:
    """Take a log in any of the forms that the Python API accepts."""
    if isinstance(source, str | os.PathLike):
        return read_log(source, columns, options)
    if not isinstance(source, Log):
        frame = pd.DataFrame(source)
        if isinstance(frame.index, pd.DatetimeIndex):
            frame = frame.rename_axis("time").reset_index()
        key = next((name for name in ("time", "datetime", "t_s") if name in frame), None)
        time = pd.Index(frame.pop(key)) if key else pd.RangeIndex(len(frame))
        if pd.api.types.is_numeric_dtype(time):
            seconds = np.asarray(time - time[0], float)
        else:
            time = pd.to_datetime(time)
            seconds = np.asarray((time - time[0]).total_seconds())
        period = round(float(np.median(np.diff(seconds))), 9) if key else None
        signals = frame.select_dtypes("number").astype(float).reset_index(drop=True)
        source = Log(signals, time, seconds, period)
    if columns is None:
        return source
    for name in columns:
        if name not in source.signals:
            raise InputError(f"{source.name} has no column {name!r}.")
    return replace(source, signals=source.signals[list(columns)])
