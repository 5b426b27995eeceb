"""The emulator that comes from pip: a unicorn core with made-up peripherals."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dutypoint_edge.errors import RigError
from dutypoint_gen.board import Board
from dutypoint_gen.elf import read_elf

from ..counting import unicorn_command
from . import child_process, last_words


@contextmanager
def start(board: Board, elf: Path, state: Path) -> Iterator[str]:
    job = state / "job.pickle"
    job.write_bytes(pickle.dumps((board, read_elf(elf.read_bytes()), state)))
    with child_process([*unicorn_command("chip"), str(job)]) as child:
        assert child.stdout
        port = child.stdout.readline().decode().strip()
        if not port:
            raise RigError(f"The emulator did not start: {last_words(child)}")
        yield port
