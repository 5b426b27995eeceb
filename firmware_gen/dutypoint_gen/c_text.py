"""Python values as C source text, and the templates that use them."""

import json
import math
import re

import jinja2
from anyascii import anyascii

from dutypoint_edge.errors import InputError

_PLAIN = frozenset(range(0x20, 0x7F)) - frozenset(b'"\\?')


def c_float(value: float) -> str:
    """A literal with the very bits of a float32, which nine digits always give."""
    if not math.isfinite(value):
        raise InputError("The model holds a number that a float cannot. Run `fit` again.")
    digits = f"{value:.9g}"
    return f"{digits}f" if "." in digits or "e" in digits else f"{digits}.0f"


def c_string(text: str) -> str:
    """A UTF-8 literal, written in ASCII, that forms no trigraph.

    The literal is split after an escape, since MISRA's rule 4.1 lets only another follow it.
    """
    body = "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in text.encode())
    return '"{}"'.format(re.sub(r"(\\\d{3})(?=[^\\])", r'\1" "', body))


def c_comment(text: str) -> str:
    """`text` in quotes and in ASCII, spaced so that it can neither end a comment nor start one."""
    return re.sub(r"(?<=[*/?])(?=[*/?])", " ", json.dumps(anyascii(text)))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("dutypoint_gen"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters.update(c_float=c_float, c_string=c_string, c_comment=c_comment)


def render(template: str, **values: object) -> str:
    """Fill in `templates/<template>.j2`."""
    return _TEMPLATES.get_template(f"{template}.j2").render(values)
