"""What a standalone board says of its own samples."""

import struct
from dataclasses import dataclass

from ..errors import RigError
from ..model import Model
from ..verdict import STATUSES, Verdict, verdict_bytes


@dataclass(frozen=True)
class Report:
    """`period` counts from the board's start: it jumps where samples went unreported."""

    period: int
    readings: tuple[float, ...]
    verdict: Verdict


def read_report(body: bytes, model: Model, source: str) -> Report:
    """Decode one of `Link.reports()`. `source` is the model's `source_hash`."""
    head = struct.Struct(f"<8sI{len(model.signals)}f")
    raw = body[head.size :]
    sized = len(raw) == verdict_bytes(len(model.outputs))
    if body[:8].hex() != source or not sized or raw[0] >= len(STATUSES):
        raise RigError(
            f"The board runs model {body[:8].hex()}, not {source}. "
            "Name the model that it was built with, or push this one."
        )
    _, period, *readings = head.unpack_from(body)
    return Report(period, tuple(readings), Verdict(raw, model.outputs, model.causes))
