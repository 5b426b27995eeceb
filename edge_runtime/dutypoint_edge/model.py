"""A fitted model as plain data. `c/dpt_model.h` explains the fields of the same names."""

from dataclasses import dataclass, field
from typing import Any

from .bank import Bank

UNBOUNDED = 1e30
"""Stands for infinity, which neither JSON nor a -ffast-math build can hold."""


@dataclass(frozen=True)
class Signal:
    """One column of the log. Bounds are in its own units."""

    name: str
    centre: float
    scale: float
    unit: str = ""
    valid_low: float = -UNBOUNDED
    valid_high: float = UNBOUNDED
    live_low: float = -UNBOUNDED
    live_high: float = UNBOUNDED
    frozen_after: int = 0


@dataclass(frozen=True)
class Gate:
    """The machine runs while `low <= reading <= high` on the signal with this index."""

    text: str
    signal: int
    low: float
    high: float
    start_samples: int = 0
    pace: int = 0
    cruising: float = -UNBOUNDED


@dataclass(frozen=True)
class Region:
    """The scaled values and moves of one input that the model knows."""

    low: float
    high: float
    move_low: float
    move_high: float
    unseen: tuple[int, ...] = (0,) * 8
    catch_up: float = 0.25
    jump: float = UNBOUNDED


@dataclass(frozen=True)
class Filter:
    """`state += rate * (features[source] - state)`. Filter k is feature `len(inputs) + k`.

    With no past, the state is `start_offset + start_gain * features[input]`.
    """

    source: int
    input: int
    rate: float
    start_gain: float = 1.0
    start_offset: float = 0.0


@dataclass(frozen=True)
class Network:
    """`y = a·[x, 1] + Σ v_j tanh(w_j·[x, 1])` for one scaled output, with x = features[`features`].

    `weights` is a, then each w_j, then v. `factor` is the lower triangle of L, column after column,
    where P = L·Lᵀ in that same order of parameters.
    """

    features: tuple[int, ...]
    unit_count: int
    weights: tuple[float, ...]
    factor: tuple[float, ...]
    gamma: float
    rail_low: float = -UNBOUNDED
    rail_high: float = UNBOUNDED


@dataclass(frozen=True)
class Limits:
    """When one output's residual is a fault, in scaled units. `reach` has one entry an input."""

    crossing: float
    trends: tuple[float, ...]
    roughness: float
    usual_roughness: float
    reach: tuple[float, ...]
    drift: float = 0.0
    drift_rate: float = 0.0
    collapse: float = 0.0
    level_gain: float = 0.0
    swing_gain: float = 0.0
    usual_spread: float = 0.0
    known_spread: float = UNBOUNDED
    reset_doubt: float = 0.0
    gap_doubt: float = 0.0
    doubt_rate: float = 0.25
    start_error: float = 0.0
    on_delay: int = 3
    off_delay: int = 5
    patience: int = 3600


@dataclass(frozen=True)
class Model:
    """All that a monitor needs, and what the host tool keeps beside it.

    `signals` are the inputs, then the outputs, then the gate's signal if it is neither. `facts`
    (for `show`) and `attachments` (what is kept of earlier logs) never reach a monitor.
    """

    signals: tuple[Signal, ...]
    regions: tuple[Region, ...]
    filters: tuple[Filter, ...]
    networks: tuple[Network, ...]
    limits: tuple[Limits, ...]
    period: float | None
    gate: Gate | None = None
    bank: Bank = field(default_factory=Bank, repr=False)
    facts: dict[str, Any] = field(default_factory=dict, repr=False)
    attachments: dict[str, bytes] = field(default_factory=dict, repr=False)

    @property
    def names(self) -> tuple[str, ...]:
        """Every signal's name, in the order in which a monitor takes readings."""
        return tuple(signal.name for signal in self.signals)

    @property
    def units(self) -> tuple[str, ...]:
        return tuple(signal.unit for signal in self.signals)

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.names[: len(self.regions)]

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.names[len(self.regions) :][: len(self.networks)]

    @property
    def causes(self) -> tuple[str, ...]:
        """The names that a verdict's cause indexes stand for."""
        signals = self.inputs + self.outputs
        derived = (f"{name}_{kind}" for name in signals for kind in ("gain", "offset"))
        return (*derived, *(fault.name for fault in self.bank.faults))

    def input_of(self, feature: int) -> int:
        """The input from which a feature comes."""
        count = len(self.regions)
        return feature if feature < count else self.filters[feature - count].input
