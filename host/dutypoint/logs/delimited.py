"""Columns from CSV, TSV and their kin."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

import chardet
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.csv

from dutypoint_edge.errors import InputError

from .heading import Heading, Row, filled_width, find_heading
from .limits import HEAD_ROWS, MAX_LINE_CHARACTERS, MAX_TEXT_BYTES, require_at_most
from .log import Notes
from .options import ReadOptions
from .table import Column, cells_of_rows, shown_mark, text_columns

# A few accents in a header are too little to tell the world's code pages apart.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}
_BLOCK = 1 << 22

# Given the heading and the first rows of readings, say which columns are worth reading.
Choose = Callable[[Heading, Sequence[Row]], Sequence[int]]


def read_delimited(path: Path, options: ReadOptions, choose: Choose, notes: Notes) -> list[Column]:
    """Read the chosen columns of a text file as text."""
    data, encoding = _utf8(path, options.encoding)
    separator = _separator(data, options.separator)
    notes["Format"] = f"text in {encoding}, {_SEPARATORS.get(separator, separator)} separated"
    if separator == " ":
        data = bytearray(re.sub(rb"(?m)^ +| +$|(?<= ) +", b"", data))

    lines = _first_lines(data, HEAD_ROWS)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    head, ends = [], [0]
    for row in reader:
        head.append(row)
        ends.append(reader.line_num)
    heading = find_heading(head, options.header_row, notes)
    first = [row for row in head[heading.start :] if filled_width(row)]
    width = Counter(map(len, first)).most_common(1)[0][0]

    skipped = ends[heading.start]
    del data[: len("".join(lines[:skipped]).encode())]
    if b'"' in data:
        data = bytearray(data.replace(f'{separator} "'.encode(), f'{separator}"'.encode()))
    if _drop_cut_line(data, separator, min(width, len(heading.names))):
        notes["Last line"] = "half written, so left out"
    if not data.endswith(b"\n"):
        data += b"\n"

    places = choose(heading, first)
    cells = _cells(data, separator, width, len(heading.names), places, skipped, notes)
    mark = options.decimal or shown_mark(first[:100], points_are_decimal=separator != ";")
    if mark == ",":
        notes["Format"] += ", decimal comma"
    return text_columns(heading, cells, mark)


def _utf8(path: Path, encoding: str | None) -> tuple[bytearray, str]:
    """Return the file as UTF-8 with plain line ends, and the encoding that it was in."""
    require_at_most(path.stat().st_size, MAX_TEXT_BYTES, "bytes")
    if encoding is None:
        with pa.input_stream(path) as stream:
            found = chardet.detect(stream.read(200_000), include_encodings=_ENCODINGS)["encoding"]
        if found is None:
            raise InputError("It is not text, a workbook or Parquet. Export it as CSV.")
        encoding = found.lower()
    data = bytearray()
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding, errors="replace") as text:
            while block := text.read(_BLOCK):
                data += block.replace("\0", "").replace("\ufeff", "").encode(errors="replace")
                require_at_most(len(data), MAX_TEXT_BYTES, "bytes")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"It cannot be read as {encoding}: {error}. Check --encoding.") from None
    return data, encoding


def _first_lines(data: bytearray, count: int) -> list[str]:
    found = islice(re.finditer(rb"[^\n]*\n|[^\n]+", data), count)
    lines = [line[0].decode() for line in found]
    require_at_most(max(map(len, lines), default=0), MAX_LINE_CHARACTERS, "characters in a line")
    return lines


def _separator(data: bytearray, given: str | None) -> str:
    if given is not None:
        by_name = {name: mark for mark, name in _SEPARATORS.items()} | {"\\t": "\t"}
        separator = by_name.get(given.lower(), given)
        if len(separator.encode()) != 1 or separator in '"\r\n\0':
            raise InputError(f"--separator takes one character, 'tab' or 'space', not {given!r}.")
        return separator
    lines = [line[:200].rstrip("\n") for line in _first_lines(data, HEAD_ROWS) if line.strip()]
    # The last of these lines are past any title; an earlier one may be the header.
    first, lines = lines[:-20][:1], lines[-20:]
    sample = "\n".join(first + lines).replace('"', "")
    # A mark that most lines lack cannot be the separator, and spaces also stand inside dates.
    common = [m for m in ",;\t|" if 2 * sum(m in line for line in lines) >= len(lines) > 0]
    if not common:
        return " " if 2 * sum(" " in line.strip() for line in lines) > len(lines) else "\t"
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=common)
    if dialect is None:
        raise InputError("Its separator is not clear. Name it with --separator.")
    return dialect.delimiter or "\t"


def _drop_cut_line(data: bytearray, separator: str, width: int) -> bool:
    """Remove a last line that has no end and lacks cells, or digits in its last cell."""
    if data.endswith(b"\n"):
        return False
    lines = data[-20_000:].decode(errors="replace").split("\n")
    *before, last = (line.split(separator) for line in lines[-50:])
    lengths = [len(row[-1]) for row in before[1:] if row[-1]]
    lacks_digits = len(lengths) >= 8 and 0 < len(last[-1]) < min(lengths)
    if not before or not (len(last) < width or lacks_digits or lines[-1].count('"') % 2):
        return False
    del data[data.rfind(b"\n") + 1 :]
    return True


def _cells(
    data: bytearray,
    separator: str,
    width: int,
    named: int,
    places: Sequence[int],
    skipped: int,
    notes: Notes,
) -> dict[int, pa.Array]:
    """Parse rows of the usual `width` in bulk, and put the others back among them."""
    uneven: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    read = [str(place) for place in [*places, *range(named, width)]]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(data)),
        pyarrow.csv.ReadOptions(
            column_names=[str(place) for place in range(width)],
            use_threads=False,  # only then are uneven rows numbered
            block_size=_BLOCK,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=b'"' in data,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(read, pa.string()),
            include_columns=read,
            include_missing_columns=True,
            null_values=["", " "],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    count = len(table) + len(uneven)
    if any("\n" in text for text in uneven.values()) and count < 0.99 * data.count(b"\n") - 1:
        line = skipped + 1 + next(row for row, text in uneven.items() if "\n" in text)
        raise InputError(f"Line {line} opens a quotation mark that does not close. Mend that line.")
    even = np.delete(np.arange(count), list(uneven))
    rows = [next(csv.reader([text], delimiter=separator), []) for text in uneven.values()]

    # A cell beyond the names means that the row's cells have shifted, so none can be trusted.
    overlong = [n for n, row in zip(uneven, rows, strict=True) if filled_width(row) > named]
    for place in range(named, width):
        overlong += even[np.asarray(table[str(place)].is_valid())].tolist()
    if len(overlong) > count / 100:
        raise InputError(
            f"Line {skipped + 1 + min(overlong)} has more cells than the {named} that are named. "
            "Look for a decimal comma without quotes, or give --separator or --header-row."
        )
    if overlong:
        first = skipped + 1 + min(overlong)
        notes["Overlong"] = f"{len(overlong):,} lines with too many cells left out, from {first}"

    late = cells_of_rows(rows, places)
    order = np.argsort(np.concatenate([even, np.fromiter(uneven, int)]), kind="stable")
    order = np.delete(order, overlong)
    cells = {}
    for place in places:
        whole = pa.concat_arrays([*table[str(place)].chunks, late[place]])
        table = table.drop_columns(str(place))
        cells[place] = whole.take(order) if uneven or overlong else whole
    return cells
