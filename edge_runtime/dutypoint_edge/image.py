"""The model image: the bytes that the C monitor opens, on this machine or on a board."""

import hashlib
import zlib
from dataclasses import dataclass
from typing import Any

from ._native import ffi, lib
from .kernels import Kernel
from .model import Model
from .tables import model_tables


@dataclass(frozen=True)
class OpenImage:
    """A `dpt_model_t *`, and the memory into which it points."""

    model: Any
    memory: Any


def pack_image(model: Model, kernel: Kernel = Kernel.FLOAT) -> bytes:
    tables = model_tables(model, kernel)
    image = bytearray()
    for name, field in ffi.typeof("dpt_model_t").fields:
        image += ffi.buffer(ffi.new(ffi.getctype(field.type.item, "[]"), tables[name]))[:]
    header = ffi.from_buffer("dpt_header_t *", image)
    header.size_bytes = len(image)
    ffi.memmove(header.hash, hashlib.sha256(image).digest(), ffi.sizeof(header.hash))
    header.checksum = zlib.crc32(image[ffi.offsetof("dpt_header_t", "hash") :])
    return bytes(image)


def image_hash(image: bytes) -> str:
    """The 16 hex digits by which a board names the model that it runs."""
    return bytes(ffi.buffer(ffi.from_buffer("dpt_header_t *", image).hash)).hex()


def model_hash(model: Model, kernel: Kernel = Kernel.FLOAT) -> str:
    """The `image_hash` of the model's image for this kernel."""
    return image_hash(pack_image(model, kernel))


def open_image(image: bytes) -> OpenImage:
    """Open an image as a board would. Raises ValueError where the C refuses it."""
    memory = ffi.new("uint32_t[]", len(image) // 4 + 1)
    ffi.memmove(memory, image, len(image))
    model = ffi.new("dpt_model_t *")
    result = lib.dpt_image_open(model, memory, len(image))
    if result != lib.DPT_IMAGE_OK:
        raise ValueError(ffi.string(ffi.cast("dpt_image_result_t", result)))
    return OpenImage(model, memory)
