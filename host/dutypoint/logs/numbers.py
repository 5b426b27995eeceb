"""From cells to numbers, in either decimal mark."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dutypoint_edge.errors import InputError

from .log import Floats

_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
# 1.234 and 1,234 are a thousand times apart, according to who wrote them.
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_WRITTEN_WITH = {
    ".": r"^[-+]?(\d*\.\d+([eE][-+]?\d+)?|[1-9]\d{0,2}(,\d{3})+(\.\d*)?)$",
    ",": r"^[-+]?(\d*,\d+([eE][-+]?\d+)?|[1-9]\d{0,2}(\.\d{3})+(,\d*)?)$",
}
_RESPELLINGS = (
    ("^[\u2212\u2013]", "-"),
    ("(\\d)[ '\u2019](\\d{3})", r"\1\2"),
    ("(\\d)[ '\u2019](\\d{3})", r"\1\2"),  # twice, because the matches in 1 234 567 overlap
    (r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2"),
    (r"(?i)^(true|on|yes|run|running|open|wahr|ein)$", "1"),
    (r"(?i)^(false|off|no|stop|stopped|closed|falsch|aus)$", "0"),
)
_WITH_UNIT = r"^(?P<number>[-+]?[\d.,]+(?:[eE][-+]?\d+)?) ?(?P<unit>[^\d\s.,:+-]\S{0,7})$"
# What loggers write in place of a reading.
_SENTINELS = (-99999, -32768, -32767, -9999.9, -9999, -999.9, -999.25, -999, 32767, 65535)


def is_text(cells: pa.Array) -> bool:
    """Tell whether a column still holds text."""
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def decimal_mark(cells: pa.Array) -> str | None:
    """Return the decimal mark that most cells show, of those that can be read only one way."""
    sure = cells.filter(pc.invert(pc.match_substring_regex(cells, _EITHER)))
    points, commas = (pc.match_substring_regex(sure, _WRITTEN_WITH[m]).true_count for m in ".,")
    return "." if points > commas else "," if commas > points else None


def to_numbers(cells: pa.Array, name: str, mark: str | None) -> Floats:
    """Read a column, with NaN for each cell that holds no finite number.

    `mark` is the file's decimal mark, if known. It matters only to cells such as 1,234.
    """
    numbers = _parse(cells, name, mark) if is_text(cells) else cells
    values = np.array(pc.cast(numbers, pa.float64(), safe=False), dtype=np.float64)
    values[np.isinf(values)] = np.nan
    return values


def blank_sentinels(values: Floats, declared: tuple[float, ...]) -> list[float]:
    """Turn into NaN the numbers that stand for no reading, and return which were found.

    A usual one such as -9999 counts only if it lies far from all the signal's other readings.
    """
    found = [number for number in declared if (values == number).any()]
    values[np.isin(values, found)] = np.nan
    large = values[(values <= -999) | (values >= 32767)]
    suspects = np.unique(large[np.isin(large, _SENTINELS) | (np.abs(large) > 1e30)])
    if suspects.size:
        others = values[~np.isin(values, suspects) & ~np.isnan(values)]
        if others.size and (spread := np.ptp(others)) > 0:
            far = (suspects < others.min() - spread) | (suspects > others.max() + spread)
            values[np.isin(values, suspects[far])] = np.nan
            found += suspects[far].tolist()
    return found


def _parse(cells: pa.Array, name: str, mark: str | None) -> pa.Array:
    """Cast a clean column at once; tidy any other by its distinct cells."""
    with suppress(pa.ArrowInvalid):
        if mark == ".":
            return pc.cast(cells, pa.float64())
        if mark == "," and not pc.any(pc.match_substring(cells, ".")).as_py():
            return pc.cast(pc.replace_substring(cells, ",", "."), pa.float64())
    coded = pc.dictionary_encode(cells)
    spelled = _with_points(_tidied(coded.dictionary), name, mark)
    readable = pc.if_else(pc.match_substring_regex(spelled, _PLAIN), spelled, None)
    return pc.cast(readable, pa.float64()).take(coded.indices)


def _tidied(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    odd = pc.match_substring_regex(cells, r"[^\d.,+-]|-$")
    text = pc.utf8_normalize(cells.filter(odd), "NFKC")
    for pattern, replacement in _RESPELLINGS:
        text = pc.replace_substring_regex(text, pattern, replacement)
    cells = pc.replace_with_mask(cells, odd, text)

    # A unit is dropped only if every number has the same: 900 W and 1.2 kW must not mix.
    if pc.any(pc.match_substring_regex(cells, r"^[-+]?[\d.,]+$")).as_py():
        return cells
    parts = pc.extract_regex(cells, _WITH_UNIT)
    units = pc.unique(pc.struct_field(parts, "unit")).drop_null()
    return pc.struct_field(parts, "number") if len(units) == 1 else cells


def _with_points(cells: pa.Array, name: str, mark: str | None) -> pa.Array:
    """Respell each number with a decimal point and no thousands mark."""
    either = pc.match_substring_regex(cells, _EITHER)
    has_comma = pc.match_substring_regex(cells, _WRITTEN_WITH[","])
    if either.true_count:
        mark = decimal_mark(cells) or mark
        if mark is None:
            raise InputError(
                f"{cells.filter(either)[0].as_py()!r} in column {name!r} could have a decimal mark "
                "or a thousands mark. Say which mark is decimal: --decimal . or --decimal ,"
            )
        has_comma = pc.if_else(either, mark == ",", has_comma)
    from_comma = pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", ".")
    has_point = pc.match_substring_regex(cells, _WRITTEN_WITH["."])
    from_point = pc.if_else(has_point, pc.replace_substring(cells, ",", ""), cells)
    return pc.if_else(has_comma, from_comma, from_point)
