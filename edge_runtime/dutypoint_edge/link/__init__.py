"""The host's end of the serial link to a board, which docs/protocol.md describes."""

from .board_monitor import BoardMonitor
from .connection import Link, open_link
from .messages import Feature, Identity, signals_checksum, source_hash
from .reports import Report, read_report

__all__ = [
    "BoardMonitor",
    "Feature",
    "Identity",
    "Link",
    "Report",
    "open_link",
    "read_report",
    "signals_checksum",
    "source_hash",
]
