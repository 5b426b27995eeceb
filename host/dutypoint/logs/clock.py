"""The time of each row, from the columns that give it."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dutypoint_edge.errors import InputError

from .dates import DAY, to_times
from .log import Floats, Notes
from .names import folded, listed, words
from .numbers import is_text
from .options import ReadOptions
from .table import Column

SECONDS_IN = {
    spelling: seconds
    for spellings, seconds in {
        "ns": 1e-9,
        "us μs micros microseconds": 1e-6,
        "ms msec millis milliseconds": 1e-3,
        "s sec secs second seconds": 1.0,
        "min mins minute minutes": 60.0,
        "h hr hrs hour hours": 3600.0,
        "d day days": DAY,
    }.items()
    for spelling in spellings.split()
}
_UNITS = "|".join(SECONDS_IN)
TIME_NAME = re.compile(
    r"(?:(?:elapsed|relative|rel|sample|unix|epoch|utc|local|log|test) ?)?"
    r"(?:time ?stamp|date ?time|time|date|epoch|elapsed|"
    r"zeit|zeitstempel|datum|temps|tiempo|tijd)"
    rf"(?: (?:utc|local|unix|epoch))?(?: ?(?:in )?(?P<unit>{_UNITS}))?"
)
# These also name temperatures and the like, so the readings must rise as a clock's do.
MAYBE_TIME_NAME = re.compile(
    rf"(?:t|ts|uptime|x value)(?: (?P<unit>{_UNITS}))?|"
    r"(?P<alone>seconds|secs?|ms|millis|micros|minutes)"
)
CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_LOGGING_PERIODS = np.array([1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600])


@dataclass(frozen=True)
class Clock:
    """Each row's time, the seconds in one unit of it if it is a number, and its columns."""

    time: pd.Index
    unit: float
    columns: tuple[Column, ...]

    def seconds(self) -> Floats:
        """Return each row's time after the earliest."""
        if isinstance(self.time, pd.DatetimeIndex):
            return np.array((self.time - self.time.min()) / pd.Timedelta(seconds=1))
        return np.array((self.time - self.time.min()) * self.unit, dtype=np.float64)


def may_be_time(name: str) -> bool:
    """Tell whether a column of numbers with this name could be the clock."""
    bare = words(name)
    return bool(TIME_NAME.fullmatch(bare) or MAYBE_TIME_NAME.fullmatch(bare) or bare in CALENDAR)


def from_calendar(columns: list[Column], notes: Notes) -> Clock | None:
    """Read a time that has a column for each of year, month, day, hour and so on."""
    parts = {words(column.name): column for column in columns if words(column.name) in CALENDAR}
    if not parts.keys() >= set(CALENDAR[:3]):
        return None
    numbers = pd.DataFrame({part: column.numbers() for part, column in parts.items()})
    time = pd.to_datetime(numbers.where(numbers.abs() < 10_000), errors="coerce")
    notes["Time"] = f"from {listed([column.name for column in parts.values()])}"
    return Clock(pd.DatetimeIndex(time), 1.0, tuple(parts.values()))


def unreadable(column: Column, cell: object) -> InputError:
    """Word the refusal of a cell that should be a time."""
    return InputError(
        f"{str(cell)[:60]!r} in column {column.name!r} cannot be read as a time. Check "
        "--date-order, or name another column with --time-column ('none' for rows in order)."
    )


def read_clock(columns: tuple[Column, ...], options: ReadOptions, notes: Notes) -> Clock:
    """Read one time column, or a date and its time of day."""
    first, unit = columns[0], 1.0
    cells = first.cells
    compact = first.kind == "number" and re.fullmatch(r"(19|20)\d{12}", str(cells.drop_null()[0]))
    time: pd.Index
    if len(columns) == 2:
        date, of_day = (column.cells.cast(pa.string()) for column in columns)
        if first.kind == "number" and np.nanmax(first.numbers()) < 70_000:
            date = pa.array(_from_serial(first.numbers()).strftime("%Y-%m-%d"), pa.string())
        date = pc.replace_substring_regex(pc.fill_null_forward(date), r"[ T]0?0:00[:.0Z]*$", "")
        cells = pc.binary_join_element_wise(date, of_day, " ")
        time = to_times(cells, options.date_order, notes)
    elif pa.types.is_timestamp(cells.type):
        time = pd.DatetimeIndex(cells.to_pandas())
    elif pa.types.is_duration(cells.type):
        time = pd.Index(cells.to_pandas().dt.total_seconds())
    elif compact or (is_text(cells) and first.kind != "number"):
        time = to_times(cells.cast(pa.string()), options.date_order, notes)
    else:
        time, unit = _from_numbers(first)

    # Totals and repeated headers have no time, and hardly a digit; other such rows are trouble.
    unread = cells.filter(time.isna()).cast(pa.string()).drop_null()
    unread = unread.filter(pc.match_substring_regex(unread, r"^\W*\d|\d:\d"))
    if time.isna().all() or len(unread) > max(1, len(time) / 20):
        raise unreadable(first, (unread[:1].to_pylist() or cells[:1].to_pylist())[0])
    notes["Time"] = f"from {listed([column.name for column in columns])}"
    if not isinstance(time, pd.DatetimeIndex):
        notes["Time"] += f", counted in {'seconds' if unit == 1 else f'units of {unit:g} s'}"
    return Clock(time, unit, columns)


def _from_numbers(column: Column) -> tuple[pd.Index, float]:
    values = column.numbers()
    values[np.abs(values) > 9e18] = np.nan
    known = values[~np.isnan(values)]
    name = words(column.name)
    named = TIME_NAME.fullmatch(name) or MAYBE_TIME_NAME.fullmatch(name)
    spelled = [folded(column.unit), *(named.groupdict().values() if named else ())]
    unit = next((SECONDS_IN[text] for text in spelled if text in SECONDS_IN), None)
    if unit is None and known.size:
        if _are_serial_dates(known, name):
            return _from_serial(values), 1.0
        # Counts since 1970 show their unit by their size.
        middle = np.median(known)
        unit = next((u for u in (1e-3, 1e-6, 1e-9) if 6e8 < middle * u < 4e9), 1.0)
    is_whole = len(known) == len(values) and (values == np.round(values)).all()
    return pd.Index(values.astype(np.int64) if is_whole else values), unit or 1.0


def _from_serial(days: Floats) -> pd.DatetimeIndex:
    seconds = np.where(days > 0, days - 25_569, np.nan) * DAY
    is_whole = not (np.abs(seconds - np.round(seconds)) > 0.05).any()
    return pd.DatetimeIndex(
        np.round(np.round(seconds, 0 if is_whole else 3) * 1000).astype("M8[ms]")
    )


def _are_serial_dates(values: Floats, name: str) -> bool:
    """Tell a spreadsheet's days since 1900 from seconds, which step by rounder numbers."""
    if not (values.min() > 30_000 and values.max() < 70_000):
        return False
    steps = np.diff(np.unique(values))
    if name.startswith("dat") or not steps.size:
        return name.startswith("dat")
    step = np.median(steps)
    return bool(step < 9e-5 or (np.abs(step * DAY / _LOGGING_PERIODS - 1) < 0.005).any())
