"""What a single cell of text looks like, for judging the first rows of a file."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal

from .dates import DATE_PATTERN, TIME_PATTERN

Kind = Literal["empty", "number", "stamp", "word"]

_NUMBER = re.compile(r"[-+\u2212(]?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?[-)]?(\s?%|\s[^\d\s]\S{0,5})?")
_STAMP = re.compile(rf"(\w+[.,]*\s+)?({DATE_PATTERN}).{{0,70}}|{TIME_PATTERN}.{{0,30}}", re.I)
_NO_READING = re.compile(
    r"|[-+]?(nan|inf|infinity)|n/?a|nat|null|none|undefined|-+|\?+|\*+|#[a-z/0]+[!?]?|#+|"
    r"bad\b.*|(no (good )?data|i/o timeout|comm fail|calc failed|scan off|pt created|intf shut|"
    r"shutdown|configure|not connect\w*|(over|under) ?range|unavailable|unknown|missing|error)",
    re.IGNORECASE,
)


def kind(cell: str) -> Kind:
    """Classify a cell. A historian's word for a missing reading counts as empty."""
    if _NO_READING.fullmatch(cell):
        return "empty"
    if len(cell) > 100:
        return "word"
    if _STAMP.fullmatch(cell):
        return "stamp"
    return "number" if _NUMBER.fullmatch(cell) else "word"


def usual_kind(cells: Iterable[str]) -> Kind:
    """Classify a column by most of its cells that are not empty."""
    kinds: Counter[Kind] = Counter(found for cell in cells if (found := kind(cell)) != "empty")
    ranked: tuple[Kind, ...] = ("stamp", "number", "word")
    return max(ranked, key=kinds.__getitem__) if kinds else "empty"
