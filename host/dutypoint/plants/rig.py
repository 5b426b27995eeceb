"""What a machine must offer for experiments to be run on it."""

from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable


@runtime_checkable
class Plant(Protocol):
    """A simulator or a test rig. Plain attributes serve as well as properties."""

    @property
    def inputs(self) -> Sequence[str]:
        """The names of the signals that can be set."""

    @property
    def outputs(self) -> Sequence[str]:
        """The names of the signals that respond."""

    @property
    def period(self) -> float:
        """The seconds that one step lasts."""

    @property
    def limits(self) -> Mapping[str, tuple[float, float]]:
        """The lowest and highest value at which each input may be run."""

    def step(self, inputs: Mapping[str, float]) -> dict[str, float]:
        """Apply `inputs` for one period, then read every signal, the inputs too."""
