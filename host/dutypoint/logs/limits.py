"""How large a log may be."""

from dutypoint_edge.errors import InputError

MAX_TEXT_BYTES = 2_000_000_000
MAX_WORKBOOK_BYTES = 200_000_000
MAX_LINE_CHARACTERS = 1_000_000
MAX_COLUMNS = 5_000
MAX_READINGS = 250_000_000
# The column names and the first readings must lie within this many rows.
HEAD_ROWS = 400


def require_at_most(count: float, limit: int, what: str) -> None:
    """Refuse a log that has more than `limit` of something."""
    if count > limit:
        raise InputError(
            f"It has more than {limit:,} {what}. Export fewer signals or a shorter time."
        )
