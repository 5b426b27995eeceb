"""The parts of the runtime package that belong to the public API here too."""

from dutypoint_edge.errors import DutypointError, InputError, RigError
from dutypoint_edge.model import Model
from dutypoint_edge.model_file import load_model, save_model
from dutypoint_edge.monitor import Monitor
from dutypoint_edge.verdict import Status, Verdict

__all__ = [
    "DutypointError",
    "InputError",
    "Model",
    "Monitor",
    "RigError",
    "Status",
    "Verdict",
    "load_model",
    "save_model",
]
