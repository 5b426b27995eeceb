"""Telling systemd that the service is ready and alive, as sd_notify(3) describes."""

import os
import socket
import sys
from contextlib import suppress


def notify(message: str) -> None:
    """Does nothing unless systemd started the process."""
    address = os.environ.get("NOTIFY_SOCKET")
    if sys.platform != "win32" and address:
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            channel.sendto(message.encode(), f"\0{address[1:]}" if address[0] == "@" else address)
