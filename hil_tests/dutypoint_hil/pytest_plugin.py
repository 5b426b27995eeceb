"""The pytest fixture `hil_rig`, for users' own tests. Every pytest run loads it: keep it light."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from dutypoint_edge.files import StrPath
    from dutypoint_edge.model import Model

    from .rig import Rig


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("dutypoint").addoption
    add("--hil-board", default="cortex-m4f", help="The board that hil_rig emulates, or 'host'.")
    add("--hil-port", help="The port of a real board, in place of an emulated one.")
    add("--hil-baud", type=int, default=115200, help="That port's baud rate.")


@pytest.fixture
def hil_rig(pytestconfig: pytest.Config) -> Iterator[Callable[["Model | StrPath"], "Rig"]]:
    """A function from a model, or its path, to a `Rig`. Verdicts must agree with the host's."""
    from dutypoint_edge.model import Model
    from dutypoint_edge.model_file import load_model

    from .rig import open_rig

    board, port, baud = map(pytestconfig.getoption, ("hil_board", "hil_port", "hil_baud"))
    emulated = None if port or board == "host" else board
    with ExitStack() as stack:

        def start(model: "Model | StrPath") -> "Rig":
            loaded = model if isinstance(model, Model) else load_model(model)
            rig = stack.enter_context(open_rig(loaded, emulated, port, baud=baud))
            stack.callback(rig.require_agreement)
            return rig

        yield start
