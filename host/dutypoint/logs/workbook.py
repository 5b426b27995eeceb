"""Columns from Excel and OpenDocument workbooks."""

import datetime
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from dutypoint_edge.errors import InputError

from .heading import find_heading
from .limits import HEAD_ROWS, MAX_WORKBOOK_BYTES, require_at_most
from .log import Notes
from .names import find
from .options import ReadOptions
from .table import Column, cells_of_rows, shown_mark, text_columns

Sheet = list[list[str]]


def likely_sheets(path: Path, wanted: str | None) -> dict[str, Sheet]:
    """Return the sheet asked for, or else those with a tenth or more of the longest one's rows."""
    require_at_most(path.stat().st_size, MAX_WORKBOOK_BYTES, "bytes")
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [find(wanted, book.sheet_names, "sheet")] if wanted else book.sheet_names
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
            longest = max((sheet.height for sheet in sheets.values()), default=0)
            return {
                name: [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
                for name, sheet in sheets.items()
                if sheet.height >= longest / 10
            }
    except CalamineError as error:
        raise InputError(f"It cannot be opened as a workbook ({error}). Save it again.") from None


def sheet_columns(sheet: Sheet, options: ReadOptions, notes: Notes) -> list[Column]:
    """Find the table on a sheet."""
    heading = find_heading(sheet[:HEAD_ROWS], options.header_row, notes)
    rows = sheet[heading.start :]
    mark = options.decimal or shown_mark(rows[:100], points_are_decimal=True)
    return text_columns(heading, cells_of_rows(rows, range(len(heading.names))), mark)


def _text(cell: object) -> str:
    """Spell a cell, so that numbers and dates typed as text are read as the others are."""
    if isinstance(cell, float):
        # The padding keeps 1.234 from being taken for a number with a thousands mark.
        text = repr(cell).removesuffix(".0")
        return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(cell, datetime.timedelta):
        return f"{cell.days} days {cell - datetime.timedelta(cell.days)}"
    return str(cell)
