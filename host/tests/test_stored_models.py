"""A model saved by any release opens, whole, in this one. Never remake a file in stored/.

Each was fitted on the simulated screw pump, refined once, and taught the fault `worn`.
"""

from pathlib import Path

import pytest

import dutypoint
from dutypoint import Fault, simulate
from dutypoint_edge.model_file import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_model_still_judges_and_learns(version):
    model = dutypoint.load_model(Path(__file__).parent / "stored" / f"format-{version}.dpt")
    assert dutypoint.summarise(model)["running"] == "speed > 100"
    worn = simulate("screw-pump", 6, fault=Fault("wear", 1.0, at=3), seed=2)
    refined = dutypoint.refine(model, simulate("screw-pump", 5, seed=3))
    for each in (model, refined):
        verdicts = dutypoint.check(each, worn)
        assert "fault" not in set(verdicts["status"][:300])
        assert "worn" in verdicts["fault"].iloc[-1]
