"""What a user can say about a log when the file itself leaves it open."""

import math
from dataclasses import dataclass
from typing import Literal

from dutypoint_edge.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")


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

    def __post_init__(self) -> None:
        if self.period is not None and not 0 < self.period < math.inf:
            raise InputError(f"A period of {self.period} s is no period. Give seconds above zero.")


AS_FOUND = ReadOptions()
