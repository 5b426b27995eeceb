"""What a user can say about a log when the file itself leaves it open."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the flag of the same name. None means: as the file shows."""

    time_column: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    time_zone: str | None = None
    period: float | None = None
    decimal: Literal[".", ","] | None = None
    separator: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    missing: tuple[float, ...] = ()
    good_quality: tuple[str, ...] = ()
    hold: float | None = None


AS_FOUND = ReadOptions()
