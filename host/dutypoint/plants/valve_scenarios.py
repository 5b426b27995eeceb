"""The 44 fault scenarios of the DAMADICS benchmark, which run under the duty `official`."""

from dataclasses import dataclass

from .faults import Fault

SCORED_FROM = 300.0
ONSET = 900.0
_AFTER_FULL_STRENGTH = 600.0

_ABRUPT = {"small": 0.25, "medium": 0.5, "big": 0.75}
_ALL = tuple(_ABRUPT)

# Each fault's abrupt strengths, and the seconds in which its incipient form grows to 1.
_TABLE: dict[str, tuple[tuple[str, ...], float | None]] = {
    "f1": (_ALL, None),
    "f2": (("big",), 84000),
    "f3": ((), 84000),
    "f4": ((), 3600),
    "f5": ((), 84000),
    "f6": ((), 84000),
    "f7": (_ALL, None),
    "f8": (_ALL, None),
    "f9": ((), 84000),
    "f10": (_ALL, None),
    "f11": (("big",), 84000),
    "f12": (_ALL, None),
    "f13": (_ALL, 600),
    "f14": (_ALL, None),
    "f15": (("big",), None),
    "f16": (_ALL, None),
    "f17": (("big",), 3600),
    "f18": (_ALL, 84000),
    "f19": (_ALL, None),
}


@dataclass(frozen=True)
class ValveScenario:
    """One run. `strength` is small, medium, big or incipient."""

    strength: str
    fault: Fault

    @property
    def name(self) -> str:
        return f"{self.fault.name} {self.strength}"

    @property
    def seconds(self) -> float:
        """How long the run lasts."""
        return self.fault.at + self.fault.ramp + _AFTER_FULL_STRENGTH


def _scenarios(name: str, abrupt: tuple[str, ...], ramp: float | None) -> list[ValveScenario]:
    runs = [ValveScenario(word, Fault(name, _ABRUPT[word], ONSET)) for word in abrupt]
    if ramp:
        runs.append(ValveScenario("incipient", Fault(name, 1.0, ONSET, ramp=ramp)))
    return runs


VALVE_SCENARIOS = tuple(run for name, row in _TABLE.items() for run in _scenarios(name, *row))
