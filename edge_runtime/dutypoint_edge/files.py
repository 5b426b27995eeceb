"""Writing files so that a failure leaves the old content, never half of the new."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError

StrPath = str | os.PathLike[str]


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block ends well."""
    target = Path(path).resolve()
    _require_writable(target)
    scratch = target.with_name(f".{os.getpid()}.{target.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath] = ()) -> None:
    """Refuse, before any work is done, outputs that cannot be written or would replace an input."""
    sources = [Path(source) for source in inputs if Path(source).exists()]
    seen: set[Path] = set()
    for output in filter(None, outputs):
        target = Path(output).resolve()
        _require_writable(target)
        if target.exists() and any(target.samefile(source) for source in sources):
            raise InputError(f"{output} is also an input. Give the output another name.")
        if target in seen:
            raise InputError(f"{output} is named for two outputs. Give each its own name.")
        seen.add(target)


def _require_writable(target: Path) -> None:
    if not target.parent.is_dir():
        raise InputError(f"The folder {target.parent} does not exist. Create it first.")
    if target.exists() and not target.is_file():
        raise InputError(f"{target} is not a plain file. Name a file to write.")
