"""Simulated machines with seeded noise and faults, and the interface of a test rig."""

from .catalogue import PLANTS, describe
from .faults import Fault
from .rig import Plant
from .simulator import SimulatedPlant, open_plant, settled, simulate

__all__ = [
    "PLANTS",
    "Fault",
    "Plant",
    "SimulatedPlant",
    "describe",
    "open_plant",
    "settled",
    "simulate",
]
