"""A simulated plant that answers the device's verdicts, a sample at a time."""

from collections.abc import Iterator, Mapping
from math import inf, isclose
from typing import Any, Protocol

from dutypoint_edge.errors import InputError
from dutypoint_edge.verdict import Status, Verdict

from .rig import Rig
from .scenario import Response


class Simulator(Protocol):
    """Setting `fault` to None repairs it."""

    period: float
    fault: Any

    def sample(self) -> dict[str, float]:
        """Follow its own duty for one period, then read every signal."""

    def step(self, inputs: Mapping[str, float]) -> dict[str, float]:
        """Apply `inputs` for one period, then read every signal."""


def close_loop(
    rig: Rig, plant: Simulator, seconds: float, response: Response
) -> Iterator[tuple[float, Verdict, bool]]:
    """Yield each sample's time, the device's verdict, and whether the plant has responded."""
    period = rig.model.period or plant.period
    every = round(period / plant.period)
    if not isclose(every * plant.period, period, rel_tol=0.05):
        raise InputError(
            f"The model takes a sample every {period:g} s, and the plant steps {plant.period:g} s. "
            "Fit the model on a log of this plant."
        )
    respond_at = inf
    for step in range(round(seconds / plant.period)):
        now = round(step * plant.period, 6)
        responded = now >= respond_at
        if responded and response.repair:
            plant.fault = None
        readings = plant.step(response.inputs) if responded and response.inputs else plant.sample()
        if step % every == 0:
            verdict = rig.step(readings)
            if verdict.status is Status.FAULT:
                respond_at = min(respond_at, now + response.after)
            yield now, verdict, responded
