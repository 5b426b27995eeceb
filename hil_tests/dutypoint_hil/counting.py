"""Calling a bare-metal program's functions on an emulated core, and counting instructions."""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dutypoint_edge.errors import RigError
from dutypoint_edge.files import StrPath
from dutypoint_gen.board import linker_script, load_board
from dutypoint_gen.elf import Program, read_elf
from dutypoint_gen.toolchain import FIRMWARE_FOLDER, compile_elf, require_package


@dataclass(frozen=True)
class Call:
    """Write some variables, call a function, and read some variables. Memory lasts between calls.

    An argument is an integer, or the name of a symbol whose address is passed; at most four.
    """

    function: str
    arguments: tuple[int | str, ...] = ()
    writes: Mapping[str, bytes] = field(default_factory=dict)
    reads: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cost:
    """What one call took. `blocks` says how often each (address, bytes) of straight code ran."""

    instructions: int
    stack_bytes: int
    reads: dict[str, bytes]
    blocks: dict[tuple[int, int], int]


def unicorn_command(module: str) -> list[str]:
    """The command that runs a module of `unicorn_child`, so that unicorn is never loaded here."""
    require_package("unicorn")
    return [sys.executable, "-P", "-m", f"{__package__}.unicorn_child.{module}"]


def count_calls(
    core: str, program: Program, calls: Sequence[Call], *, worst_only: bool = False
) -> list[Cost]:
    """Make the calls in turn. Variables start at their linked values; no start-up code runs.

    With `worst_only`, which is much quicker, a call that is no dearer than an earlier one of the
    same function is given 0 instructions.
    """
    job = pickle.dumps((core, program, calls, worst_only))
    done = subprocess.run(unicorn_command("count"), input=job, capture_output=True)
    if done.returncode != 0:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RigError(f"The emulated {core} stopped: {reason}")
    costs: list[Cost] = pickle.loads(done.stdout)
    return costs


def link_functions(
    core: str,
    sources: Sequence[StrPath],
    keep: Sequence[str],
    *,
    include_folders: Sequence[StrPath] = (),
    flags: Sequence[str] = (),
) -> Program:
    """Link sources that have no `main`, for `count_calls`, keeping the symbols named in `keep`."""
    board = load_board(core)
    with tempfile.TemporaryDirectory(prefix="dutypoint-") as scratch:
        entry = Path(scratch, "entry.c")
        entry.write_text("void reset(void) {}\n", encoding="utf-8")
        elf = compile_elf(
            board.processor,
            [*sources, entry, FIRMWARE_FOLDER / "start_memory.c"],
            linker_script=f"EXTERN({' '.join(keep)})\n{linker_script(board)}",
            include_folders=include_folders,
            flags=flags,
        )
    return read_elf(elf)
