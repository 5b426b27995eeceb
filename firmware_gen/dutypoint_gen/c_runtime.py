"""The hand-written C that an exported library takes with it."""

import re
from importlib.resources import files


def runtime_sources(*roots: str) -> dict[str, str]:
    """The text of the headers `roots`, of their C files, and of all that those include."""
    folder = files("dutypoint_edge") / "c"
    present = sorted(entry.name for entry in folder.iterdir())
    found: dict[str, str] = {}
    wanted = list(roots)
    while wanted:
        name = wanted.pop()
        if name not in found:
            found[name] = (folder / name).read_text(encoding="ascii")
            wanted += re.findall(r'^\s*#\s*include "(.+?)"', found[name], flags=re.MULTILINE)
            own_code = re.compile(rf"{name.removesuffix('.h')}(_\w+)?\.c")
            wanted += filter(own_code.fullmatch, present)
    return dict(sorted(found.items()))


def prefixed(text: str, name: str) -> str:
    """`text` with `name` before each of the runtime's identifiers. Names of files stay."""
    prefixes = {"dpt_": f"{name}_dpt_", "DPT_": f"{name.upper()}_DPT_"}
    return re.sub(r"\b(dpt_(?!\w+\.[ch]\b)|DPT_)", lambda found: prefixes[found[0]], text)
