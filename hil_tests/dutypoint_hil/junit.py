"""Results as the JUnit XML that CI servers read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from dutypoint_edge.errors import DutypointError, MismatchError
from dutypoint_edge.files import StrPath, replacing

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Case:
    """One run. A MismatchError is a failure of the board; any other error is one of the rig."""

    name: str
    seconds: float
    summary: str = ""
    error: DutypointError | None = None

    @property
    def transcript(self) -> str:
        return "\n".join(getattr(self.error, "__notes__", ()))


def write_junit(suite: str, cases: Sequence[Case], path: StrPath) -> None:
    root = ElementTree.Element("testsuites")
    parent = _add(root, "testsuite", name=suite, tests=str(len(cases)))
    for case in cases:
        element = _add(
            parent, "testcase", classname=suite, name=case.name, time=f"{case.seconds:.3f}"
        )
        if case.error:
            tag = "failure" if isinstance(case.error, MismatchError) else "error"
            _add(element, tag, case.transcript, message=str(case.error))
        _add(element, "system-out", case.summary)
    for tag in ("failure", "error"):
        parent.set(f"{tag}s", str(len(parent.findall(f"*/{tag}"))))
    parent.set("time", f"{sum(case.seconds for case in cases):.3f}")
    ElementTree.indent(root)
    with replacing(path) as scratch:
        ElementTree.ElementTree(root).write(scratch, "utf-8", xml_declaration=True)


def _add(
    parent: ElementTree.Element, tag: str, text: str = "", **fields: str
) -> ElementTree.Element:
    cleaned = {key: _NOT_IN_XML.sub("?", value) for key, value in fields.items()}
    element = ElementTree.SubElement(parent, tag, cleaned)
    element.text = _NOT_IN_XML.sub("?", text)
    return element
