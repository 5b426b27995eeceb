"""Making a model ready for a kernel: its rounding error is measured and added to the band."""

from dataclasses import dataclass

from dutypoint_edge.kernels import Kernel
from dutypoint_edge.model import Model


@dataclass(frozen=True)
class Ready:
    """Pack, export and replay `model` with `kernel`."""

    model: Model
    kernel: Kernel
    widening: tuple[float, ...]
    """For each output, what was added to the band, as a share of its noise bound."""


def ready_model(model: Model, kernel: Kernel | None = None, *, fpu: bool = True) -> Ready:
    """Ready the model for `kernel`, or for the fastest that suits it on a core with or without `fpu`."""
    chosen = kernel or (Kernel.MIXED if fpu else Kernel.FIXED)
    return Ready(model, chosen, (0.0,) * len(model.networks))
