"""A log's columns as they were found, before any is understood."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .cells import Kind, usual_kind
from .heading import Heading, Row, clean_name
from .limits import MAX_COLUMNS, require_at_most
from .log import Floats, Mask
from .names import distinct, split_unit
from .numbers import decimal_mark, is_text, to_numbers


@dataclass(frozen=True)
class Column:
    """One column. `place` counts from the left of the file, and `mark` is the decimal mark."""

    name: str
    unit: str
    place: int
    cells: pa.Array
    mark: str | None = "."

    @cached_property
    def kind(self) -> Kind:
        """What most cells hold, judged from some spread over the whole column."""
        filled = self.cells.drop_null()
        if not len(filled):
            return "empty"
        if is_text(filled):
            picks = np.linspace(0, len(filled) - 1, min(len(filled), 50)).astype(int)
            return usual_kind(cell.strip() for cell in filled.take(picks).to_pylist())
        is_time = pa.types.is_timestamp(filled.type) or pa.types.is_duration(filled.type)
        return "stamp" if is_time else "number"

    def numbers(self) -> Floats:
        """Return the readings, with NaN where a cell holds none."""
        return to_numbers(self.cells, self.name, self.mark)

    def labels(self) -> "pd.Categorical[str]":
        """Return the cells as text without outer spaces, in order of first appearance."""
        text = pc.utf8_trim_whitespace(self.cells.cast(pa.string())).fill_null("")
        return pd.Categorical(pc.dictionary_encode(text).to_pandas())

    def only(self, rows: Mask) -> "Column":
        """Return the column with only some of its rows."""
        return replace(self, cells=self.cells.filter(rows))


def text_columns(heading: Heading, cells: dict[int, pa.Array], mark: str | None) -> list[Column]:
    """Put names to the columns of cells at some places."""
    return [
        Column(name, heading.units[place] or split_unit(name)[1], place, cells[place], mark)
        for place, name in enumerate(heading.names)
        if place in cells
    ]


def shown_mark(rows: Sequence[Row], points_are_decimal: bool) -> str | None:
    """Return the decimal mark that the first rows show, if they do."""
    cells = [cell.strip() for row in rows for cell in row]
    mark = decimal_mark(pa.array(cells, pa.string()))
    has_commas = any(re.fullmatch(r"[-+]?\d+,\d+", cell) for cell in cells)
    return mark or ("." if points_are_decimal and not has_commas else None)


def cells_of_rows(rows: Sequence[Row], places: Sequence[int]) -> dict[int, pa.Array]:
    """Turn rows of any length into columns, with null for an empty or absent cell."""
    return {
        place: pa.array([row[place] or None if place < len(row) else None for row in rows], "str")
        for place in places
    }


def frame_columns(frame: pd.DataFrame, mark: str | None) -> list[Column]:
    """Take the columns of a DataFrame, and its index if that is named or holds times."""
    require_at_most(frame.shape[1], MAX_COLUMNS, "columns")
    index = frame.index
    if isinstance(index, pd.PeriodIndex):
        frame = frame.to_timestamp()
    if any(index.names) or isinstance(frame.index, pd.DatetimeIndex | pd.TimedeltaIndex):
        labels = [name or "time" for name in index.names]
        if not set(labels) <= set(frame.columns):
            frame = frame.rename_axis(labels).reset_index(allow_duplicates=True)
    names = distinct([clean_name(str(name)) for name in frame.columns])
    return [
        Column(name, split_unit(name)[1], place, _arrow(frame.iloc[:, place]), mark or ".")
        for place, name in enumerate(names)
    ]


def _arrow(column: "pd.Series[Any]") -> pa.Array:
    if column.dtype.kind not in "biufmM":
        column = column.astype("string")
    cells = pa.array(column, from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
