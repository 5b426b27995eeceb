"""Local time: the hour that comes twice each autumn."""

import zoneinfo

import numpy as np
import pandas as pd

from dutypoint_edge.errors import InputError

from .log import Floats, Mask, Notes, Rows

_HOUR = pd.Timedelta(hours=1)


def in_zone(time: pd.DatetimeIndex, zone: str, tags: Rows) -> pd.DatetimeIndex:
    """Place times, in the order in which they were logged, in a named zone."""
    try:
        rules = zoneinfo.ZoneInfo(zone)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"{zone!r} is not a time zone. Give one such as Europe/Berlin.") from None
    if time.tz is not None:
        return time.tz_convert(rules)
    summer = np.ones(len(time), bool)
    skipped = time.tz_localize(rules, ambiguous=summer, nonexistent="NaT").isna()
    if skipped.any():
        raise InputError(f"The clocks of {zone} never showed {time[skipped][0]}. Check the zone.")
    twice = time.tz_localize(rules, ambiguous="NaT").isna()
    for day in time[twice].normalize().unique():
        summer &= ~_second_pass(time, twice & (time.normalize() == day), tags)
    return time.tz_localize(rules, ambiguous=summer)


def autumn_shift(time: pd.DatetimeIndex, tags: Rows, notes: Notes) -> Floats:
    """Return the seconds to add to local times of no stated zone, so that they never run back.

    An hour counts as repeated if it is early on a Sunday in a month when clocks go back, and the
    log goes through it twice or, having been sorted, has each of its stamps twice.
    """
    shift = np.zeros(len(time))
    if time.is_monotonic_increasing and time.is_unique:
        return shift
    night = time[(time.day_of_week == 6) & (time.hour < 4) & time.month.isin([3, 4, 9, 10, 11])]
    for start in night.floor("h").unique():
        within = (time >= start) & (time < start + _HOUR)
        second = _second_pass(time, within, tags)
        around = ~within & (time >= start - _HOUR) & (time < start + 2 * _HOUR)
        repeats_anyway = _second_pass(time, around, tags).sum() > 0.1 * around.sum()
        spans_it = np.ptp(time[within].to_numpy()) > _HOUR / 2 or within.sum() == 2 * second.sum()
        if second.any() and spans_it and not repeats_anyway and _is_a_pass(time, within, second):
            shift[second | (time >= start + _HOUR)] += 3600
            notes["Clock change"] = f"the hour from {start} comes twice; both are kept, in order"
    return shift


def _is_a_pass(time: pd.DatetimeIndex, within: Mask, second: Mask) -> bool:
    """Tell a second pass through the hour from a late or doubled row."""
    first = time[within & ~second]
    starts_over = time[second].min() - time[within].min() < _HOUR / 4
    ends_log = bool(second[-1] or within[0])
    return bool(starts_over and (ends_log or second.sum() > 0.5 * len(first)))


def _second_pass(time: pd.DatetimeIndex, within: Mask, tags: Rows) -> Mask:
    """Mark the rows of an hour that follow their tag's step back, or else repeat a stamp."""
    rows = pd.DataFrame({"tag": tags[within], "time": time[within]})
    back = rows.groupby("tag")["time"].diff() < pd.Timedelta(0)
    later = back.groupby(rows["tag"]).cummax()
    second = np.zeros(len(time), bool)
    second[within] = later if back.any() else rows.duplicated()
    return second
