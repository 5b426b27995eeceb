"""The one CSV writer."""

import csv
import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dutypoint_edge.errors import InputError
from dutypoint_edge.files import StrPath, replacing

from .options import PARQUET, WORKBOOKS

# A spreadsheet runs a cell that starts with one of these, and shows it as text after an apostrophe.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def write_table(frame: pd.DataFrame, path: StrPath) -> None:
    """Write `frame` without its index as UTF-8 CSV, whole or not at all.

    Numbers take the shortest form that reads back the same, times are ISO 8601, a missing value is
    an empty cell, and text that a spreadsheet would run gets a leading apostrophe.
    """
    if Path(path).suffix.lower() in WORKBOOKS + PARQUET:
        raise InputError(f"Tables are written as CSV. Name it {Path(path).with_suffix('.csv')}.")
    names = [_as_text(str(name)) for name in frame.columns]
    columns = [_cells(column) for _, column in frame.items()]
    quoted = any(
        _NEEDS_QUOTES.search(text)
        for column in columns
        if pa.types.is_dictionary(column.type)
        for text in column.dictionary.to_pylist()
    )
    header = io.StringIO()
    csv.writer(header).writerow(names)
    style = pyarrow.csv.WriteOptions(
        include_header=False, batch_size=16384, quoting_style="needed" if quoted else "none"
    )
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(header.getvalue().removesuffix("\r\n").encode("utf-8") + b"\n")
        pyarrow.csv.write_csv(pa.table(columns, names=names), file, style)


def as_typed(text: str) -> str:
    """Undo the apostrophe that keeps a spreadsheet from running `text`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _as_text(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def _cells(column: "pd.Series[Any]") -> pa.Array:
    if pd.api.types.is_datetime64_any_dtype(column):
        return _iso(pd.DatetimeIndex(column))
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column, from_pandas=True)
    words = pd.Categorical(column)
    return pa.DictionaryArray.from_arrays(
        pa.array(words.codes, mask=words.codes < 0),
        pa.array([_as_text(str(word)) for word in words.categories], pa.string()),
    )


def _iso(time: pd.DatetimeIndex) -> pa.Array:
    """Spell times with no more decimals than they need, and with their offset if they have one."""
    wall = time.tz_localize(None)
    exact = wall.to_numpy()
    known = exact[wall.notna()]
    unit = next(u for u in ("s", "ms", "us", "ns") if (known.astype(f"M8[{u}]") == known).all())
    text = pc.cast(pa.array(exact.astype(f"M8[{unit}]"), from_pandas=True), pa.string())
    text = pc.binary_replace_slice(text, 10, 11, "T")
    if time.tz is None:
        return text
    minutes = np.nan_to_num((wall - time.tz_convert(None)).total_seconds().to_numpy() / 60)
    codes, offsets = pd.factorize(minutes.astype(np.int64))
    spelled = [
        f"{'-' if offset < 0 else '+'}{abs(offset) // 60:02}:{abs(offset) % 60:02}"
        for offset in offsets
    ]
    suffixes = pa.array(["Z"] if spelled == ["+00:00"] else spelled, pa.string())
    return pc.binary_join_element_wise(text, suffixes.take(codes), "")
