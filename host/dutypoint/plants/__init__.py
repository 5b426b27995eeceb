"""Simulated machines with seeded noise and faults, and the interface of a test rig."""

from .catalogue import PLANTS, describe
from .faults import Fault
from .rig import Plant
from .simulator import SimulatedPlant, open_plant, settled, simulate
from .valve_scenarios import VALVE_SCENARIOS, ValveScenario

__all__ = [
    "PLANTS",
    "VALVE_SCENARIOS",
    "Fault",
    "Plant",
    "SimulatedPlant",
    "ValveScenario",
    "describe",
    "open_plant",
    "settled",
    "simulate",
]
