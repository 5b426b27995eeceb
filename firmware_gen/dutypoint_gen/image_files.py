"""A linked image as the file that a programmer wants: ELF, Intel HEX or raw binary."""

from pathlib import Path

import bincopy

from dutypoint_edge.errors import InputError
from dutypoint_edge.files import StrPath, replacing

from .elf import read_elf

SUFFIXES = (".elf", ".hex", ".bin")


def check_image_name(path: StrPath) -> None:
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"The name {path} gives no format. End it in {', '.join(SUFFIXES)}.")


def flash_contents(elf: bytes) -> bincopy.BinFile:
    """The bytes that go into flash, at their addresses."""
    flash = bincopy.BinFile()
    for section in read_elf(elf).sections:
        if section.data:
            flash.add_binary(section.data, section.load_address)
    return flash


def write_image(elf: bytes, path: StrPath) -> None:
    """The suffix picks the format. A binary starts at the board's `flash_origin`."""
    check_image_name(path)
    suffix, content = Path(path).suffix.lower(), elf
    if suffix != ".elf":
        flash = flash_contents(elf)
        content = flash.as_ihex(16).encode() if suffix == ".hex" else flash.as_binary()
    with replacing(path) as scratch:
        scratch.write_bytes(content)
