"""Which columns give the time."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dutypoint_edge.errors import InputError

from .clock import (
    CALENDAR,
    MAYBE_TIME_NAME,
    SECONDS_IN,
    TIME_NAME,
    Clock,
    from_calendar,
    may_be_time,
    read_clock,
    unreadable,
)
from .dates import TIME_PATTERN
from .log import Notes
from .names import find, folded, listed, original, words
from .options import ReadOptions
from .table import Column


def find_clock(
    columns: list[Column], options: ReadOptions, notes: Notes
) -> tuple[Clock | None, list[Column]]:
    """Return the log's clock, if it has one, and the other columns that it times."""
    if (options.time_column or "").lower() == "none":
        return None, columns
    stamps = [column for column in columns if column.kind == "stamp"]
    candidates = stamps or _counting_time(columns)
    if options.time_column:
        name = find(options.time_column, [column.name for column in columns])
        chosen = next(column for column in columns if column.name == name)
    elif candidates:
        chosen = min(candidates, key=_rank)
    elif calendar := from_calendar(columns, notes):
        return calendar, [column for column in columns if words(column.name) not in CALENDAR]
    else:
        _refuse_unread_time(columns)
        return None, columns

    if rivals := _own_clocks(candidates, columns):
        if not options.time_column:
            raise InputError(
                f"It has {len(rivals)} time columns at different times or rates "
                f"({listed([rival.name for rival in rivals])}). Export the signals on one time "
                "base, or read those that follow one of them with --time-column."
            )
        end = min((rival.place for rival in rivals if rival.place > chosen.place), default=np.inf)
        columns = [column for column in columns if chosen.place <= column.place < end]

    sources = _with_partner(chosen, columns)
    if not options.time_column and len(sources) == 1 and _shape(chosen) == "date":
        others = [column.name for column in _counting_time(columns) if column is not chosen]
        if others:
            raise InputError(
                f"{chosen.name!r} gives only the day, and {others[0]!r} is a number. Export times "
                "as 10:30:00, or name the column that counts the time with --time-column."
            )
    clock = read_clock(sources, options, notes)
    spent = {column.place for column in (*clock.columns, *candidates)}
    return clock, [column for column in columns if column.place not in spent]


def _rank(column: Column) -> tuple[int, ...]:
    """Prefer a column that is filled and moves, has a date, is in UTC, and is named as a time."""
    shape, some = _shape(column), column.cells[:10_000]
    sparse = 2 * column.cells.null_count > len(column.cells)
    still = shape == "whole" and pc.count_distinct(some).as_py() < 2
    local = "utc" not in folded(column.name)
    return sparse or still, shape == "time", local, not may_be_time(column.name), column.place


def _counting_time(columns: list[Column]) -> list[Column]:
    """Find columns of numbers that are times, by name and by rising."""
    copies = Counter(original(column.name) for column in columns)
    # A scope that gives each signal its own time heads all those columns alike.
    repeated = original(columns[0].name) if copies[original(columns[0].name)] > 1 else None
    return [
        column
        for column in columns
        if column.kind == "number"
        and (
            TIME_NAME.fullmatch(words(column.name))
            or (
                (MAYBE_TIME_NAME.fullmatch(words(column.name)) or original(column.name) == repeated)
                and _runs(column)
            )
        )
    ]


def _runs(column: Column) -> bool:
    """Tell whether nearly every step goes one way, and at a steady pace."""
    values = column.numbers()
    steps = np.diff(values[~np.isnan(values)])
    steps = steps[steps != 0]
    if not steps.size or (column.name.startswith("T") and len(steps) < len(values) - 1):
        return False
    if column.unit and folded(column.unit) not in SECONDS_IN and may_be_time(column.name):
        return False
    ratio = steps / np.quantile(steps, 0.5, method="lower")
    return bool(np.mean(ratio > 0) > 0.95 and np.mean(np.abs(ratio - 1) < 0.5) > 0.5)


def _refuse_unread_time(columns: list[Column]) -> None:
    for column in columns:
        if column.kind == "word" and TIME_NAME.fullmatch(words(column.name)):
            raise unreadable(column, column.cells.drop_null()[0].as_py())


def _own_clocks(candidates: list[Column], columns: list[Column]) -> list[Column]:
    """Return the time columns if each leads signals of its own and they do not agree."""
    places = {column.place for column in candidates}
    last = max(column.place for column in columns)
    leading = [c for c in candidates if c.place + 1 not in places and c.place < last]
    alike = [c for c in leading if _shape(c) == _shape(leading[0])]
    if len(alike) < 2 or all(c.cells.equals(alike[0].cells) for c in alike[1:]):
        return []
    # Of differently named columns, one may be the time of an event or of the export.
    stems = {re.sub(r"[\d\W_]+", "", original(c.name)) for c in alike}
    return alike if len(stems) == 1 or all(_varies(c) for c in alike) else []


def _varies(column: Column) -> bool:
    return bool(2 * pc.count_distinct(column.cells).as_py() > len(column.cells.drop_null()) > 1)


def _shape(column: Column) -> str:
    """Say whether a column holds a `date` alone, a `time` of day alone, or a `whole` time."""
    some = column.cells.drop_null()[:200]
    if pa.types.is_timestamp(some.type):
        days = pd.DatetimeIndex(column.cells.drop_null().to_pandas())
        return "date" if (days == days.normalize()).all() else "whole"
    cells = [str(cell).strip() for cell in some.to_pylist()]
    if column.kind == "stamp":
        if 2 * sum(bool(re.fullmatch(rf"{TIME_PATTERN}\S*( \D+)?", c)) for c in cells) > len(cells):
            return "time"
        timed = any(re.search(r":|\d{8}.\d", re.sub(r"\b0?0:00(:00)?$", "", c)) for c in cells)
        return "whole" if timed else "date"
    # 20240314, or a spreadsheet's count of days.
    day = r"(19|20)\d{6}|[3-6]\d{4}" if words(column.name).startswith("dat") else r"(19|20)\d{6}"
    return "date" if cells and all(re.fullmatch(day, cell) for cell in cells) else "whole"


def _with_partner(chosen: Column, columns: Sequence[Column]) -> tuple[Column, ...]:
    """Pair a date with its time of day, if they stand apart."""
    lacks = {"date": "time", "time": "date"}.get(_shape(chosen))
    partners = [
        column
        for column in columns
        if lacks
        and (column.kind == "stamp" or may_be_time(column.name))
        and _shape(column) == lacks
    ]
    if not partners:
        return (chosen,)
    partner = min(partners, key=lambda column: abs(column.place - chosen.place))
    return (chosen, partner) if lacks == "time" else (partner, chosen)
