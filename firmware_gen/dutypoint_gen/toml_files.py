"""TOML files that users write, read into dataclasses."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

import cattrs

from dutypoint_edge.errors import InputError

T = TypeVar("T")
_MOST_BYTES = 2**20


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is over {_MOST_BYTES:,} bytes. Name a TOML file of settings.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error


def structure(keys: dict[str, Any], form: type[T], path: Path, page: str) -> T:
    """Refuse unknown, missing and mistyped keys. `page` is where the keys are described."""
    converter = cattrs.Converter(forbid_extra_keys=True)
    for plain in (bool, int, float, str):
        converter.register_structure_hook(plain, _exactly)
    try:
        return converter.structure(keys, form)
    except cattrs.BaseValidationError as error:
        what, _, where = cattrs.transform_error(error)[0].partition(" @ $")
        at = f" at {where.lstrip('.')}" if where else ""
        raise InputError(f"{path}: {what}{at}. {page} lists the keys.") from error


def _exactly(value: Any, wanted: type) -> Any:
    """cattrs would take "false" for true, and 2.5 for 2."""
    if (type(value) is not wanted and (type(value), wanted) != (int, float)) or value != value:
        raise ValueError(value)
    return wanted(value)
