"""What each column is for: a signal, a tag that names the signal of its row, a grade or nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dutypoint_edge.errors import InputError

from .cells import usual_kind
from .clock import may_be_time
from .heading import Heading, Row, clean_name
from .limits import MAX_COLUMNS, require_at_most
from .log import Floats, Notes, Rows
from .names import AbsentError, distinct, find, listed, matches, original, split_unit, words
from .numbers import blank_sentinels
from .options import ReadOptions
from .quality import bad_rows, graded_by, is_quality, may_be_quality
from .table import Column

_TAG = re.compile(
    r"(tag|series|signal|variable|var|sensor|metric|point|item|channel|entity|field|parameter|"
    r"measurement|topic|key|node|messstelle|device|asset|pump|machine)"
    r" ?(name|id|path|index)?|name|id"
)
_VALUE = re.compile(r"(var|tag|float|numeric)? ?(value|val)|reading|state|(mess)?wert|valeur|valor")
_UNIT = re.compile(r"(eng\w* ?)?units?( of measure\w*)?|uom|einheit")
_COUNTER = re.compile(r"|id|no|nr|n|index|idx|row|record|sample|scan|line|unnamed 0|column1")


@dataclass(frozen=True)
class Signal:
    """A signal's readings. In a long log they belong to some `rows` only."""

    name: str
    unit: str
    values: Floats
    rows: Rows | None = None


def worth_reading(
    wanted: Sequence[str] | None, options: ReadOptions, heading: Heading, first: Sequence[Row]
) -> list[int]:
    """Return the places of the columns that can matter when only some signals are wanted."""
    found = [matches(name, heading.names) for name in wanted or ()]
    if not found or any(len(names) != 1 for names in found) or options.time_column:
        return list(range(len(heading.names)))
    needed = {names[0] for names in found}
    return [
        place
        for place, name in enumerate(heading.names)
        if name in needed
        or name != original(name)
        or place in (0, len(heading.names) - 1)
        or may_be_time(name)
        or may_be_quality(name)
        or _TAG.fullmatch(words(name))
        or usual_kind(row[place].strip() for row in first[:20] if place < len(row))
        in ("stamp", "word")
    ]


def find_tags(columns: list[Column], seconds: Floats, notes: Notes) -> "pd.Categorical[str] | None":
    """Return each row's tag if the log is long, and take the tag columns out of `columns`."""
    has_value = any(_VALUE.fullmatch(words(c.name)) and c.kind != "word" for c in columns)
    named = [c for c in columns if _TAG.fullmatch(words(c.name)) and c.kind != "empty"]
    unnamed = [
        column
        for column in columns
        if column.kind == "word"
        and not (may_be_quality(column.name) or _UNIT.fullmatch(words(column.name)))
        and not _VALUE.fullmatch(words(column.name))
    ]
    named.sort(key=lambda column: column.kind != "word")
    if not named and not unnamed:
        return None

    # A tag tells apart rows that share a time. A label such as `healthy` does not.
    stamps = pd.factorize(seconds)[0]
    keys, tags = stamps, []
    for column in named + unnamed:
        labels = column.labels()
        finer = pd.factorize(keys * len(labels.categories) + labels.codes)[0]
        separates = finer.max() - keys.max() > 0.1 * len(keys)
        recurs = len(labels.categories) <= max(len(keys) / 2, 10 * (column.kind == "word"))
        if separates and recurs and (has_value or column.kind == "word" or _cycles(labels)):
            keys = finer
            tags.append(column)
    if not tags:
        # Where each reading has its own stamp, tags take turns, or each starts the time again.
        restarts = len(set(np.sign(np.diff(seconds))) - {0}) > 1
        has_one = has_value or sum(column.kind == "number" for column in columns) == 1
        tags = [
            column
            for column in named
            if (column.kind == "word" and has_value)
            or (
                (column.kind == "word" or (has_value and _cycles(column.labels())))
                and len(column.labels().categories) > 1
                and (restarts or _alternates(column))
            )
        ] or [column for column in unnamed if has_one and _alternates(column)]
        tags = sorted(tags, key=lambda column: len(column.labels().categories) < 2)[:1]
    if not tags:
        return None

    tags.sort(key=lambda column: column.place)
    notes["Layout"] = f"long, with the signal's name in {listed([tag.name for tag in tags])}"
    columns[:] = [column for column in columns if all(column is not tag for tag in tags)]
    if len(tags) == 1:
        return tags[0].labels()
    codes, parts = pd.MultiIndex.from_arrays([tag.labels() for tag in tags]).factorize()
    return pd.Categorical.from_codes(codes, pd.Index(distinct([" ".join(p) for p in parts])))


def _cycles(labels: "pd.Categorical[str]") -> bool:
    """Tell numbers that name a few machines from a signal that happens to be called `pump`."""
    return len(labels.categories) <= 100 and all(label.isdigit() for label in labels.categories)


def _alternates(column: Column) -> bool:
    labels = column.labels()
    changes = np.count_nonzero(np.diff(labels.codes))
    return bool(changes > 0.3 * len(labels) and len(labels.categories) <= len(labels) / 3)


def wide_signals(
    columns: list[Column], wanted: Sequence[str] | None, options: ReadOptions, notes: Notes
) -> list[Signal]:
    """Read the columns asked for, or else all that hold readings."""
    grades = [column for column in columns if is_quality(column, long=False)]
    others = [column for column in columns if all(column is not grade for grade in grades)]
    by_name = {column.name: column for column in others}
    chosen = {name: by_name[find(name, list(by_name))] for name in wanted} if wanted else by_name
    bad = [
        (bad_rows(grade, options.good_quality), graded_by(grade, others, len(grades) == 1))
        for grade in grades
    ]

    signals, passed_over = [], []
    for name, column in chosen.items():
        values = column.numbers() if column.kind != "stamp" else np.full(len(column.cells), np.nan)
        if column.kind != "empty" and np.isnan(values).all():
            if wanted:
                example = str(column.cells.drop_null()[0])[:40]
                raise InputError(f"Column {column.name!r} holds {example!r}, not numbers.")
            passed_over.append(name)
        elif not wanted and _is_filler(column, values):
            passed_over.append(name)
        else:
            for rows, graded in bad:
                if any(column is other for other in graded):
                    values[rows] = np.nan
            signals.append(_signal(name, column.unit, values, None, options, notes))
    if grades:
        notes["Quality"] = f"from {listed([grade.name for grade in grades])}"
    if passed_over:
        notes["Not signals"] = listed(passed_over)
    if not signals:
        raise AbsentError("It has no column of readings. Check --separator and --header-row.")
    return signals


def _is_filler(column: Column, values: Floats) -> bool:
    """Tell whether a column only numbers the rows, or has neither name nor readings."""
    if column.kind == "empty":
        return column.name == f"column{column.place + 1}"
    if not _COUNTER.fullmatch(words(column.name)) or len(values) < 2:
        return False
    return bool(values[0] % 1 == 0 and np.mean(np.abs(np.diff(values)) == 1) > 0.9)


def long_signals(
    columns: list[Column],
    tags: "pd.Categorical[str]",
    wanted: Sequence[str] | None,
    options: ReadOptions,
    notes: Notes,
) -> list[Signal]:
    """Part the value column by tag. With several value columns, each tag has a signal in each."""
    grades = [column for column in columns if is_quality(column, long=True)]
    units = next((c.labels() for c in columns if _UNIT.fullmatch(words(c.name))), None)
    numeric = [c for c in columns if c.kind == "number" and all(c is not g for g in grades)]
    named = [column for column in columns if _VALUE.fullmatch(words(column.name))]
    sources = sorted(named, key=lambda c: c.kind != "number")[:1] or [
        column for column in numeric if not _is_filler(column, column.numbers())
    ]
    if not sources:
        raise AbsentError("It names signals but has no column of values. Export it again.")
    values = [source.numbers() for source in sources]
    for grade in grades:
        notes["Quality"] = f"from {grade.name!r}"
        for readings in values:
            readings[bad_rows(grade, options.good_quality)] = np.nan

    places = {
        clean_name(tag if len(sources) == 1 else f"{tag} {source.name}"): (code, index)
        for code, tag in enumerate(tags.categories)
        for index, source in enumerate(sources)
        if tag
    }
    if not wanted:
        require_at_most(len(places), MAX_COLUMNS, "signals")
    if not places:
        raise AbsentError("Its column of signal names is empty. Export it again.")
    order = np.argsort(tags.codes, kind="stable")
    bounds = np.searchsorted(tags.codes[order], np.arange(len(tags.categories) + 1))
    signals = []
    for name in dict.fromkeys(wanted or places):
        found = find(name, list(places), "signal") if wanted else name
        code, index = places[found]
        rows = order[bounds[code] : bounds[code + 1]]
        unit = str(units[rows[0]]) if units is not None else sources[index].unit
        unit = unit or split_unit(found)[1]
        signals.append(_signal(name, unit, values[index][rows], rows, options, notes))
    return signals


def _signal(
    name: str, unit: str, values: Floats, rows: Rows | None, options: ReadOptions, notes: Notes
) -> Signal:
    if found := blank_sentinels(values, options.missing):
        said = f"{', '.join(f'{number:g}' for number in found[:3])} in {name!r}"
        notes["No reading"] = "; ".join(filter(None, [notes.get("No reading"), said]))
    return Signal(name, unit, values, rows)
