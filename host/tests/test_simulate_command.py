import subprocess
import sys

import pandas as pd
import pytest

from dutypoint.plants import PLANTS, Fault, simulate


def test_the_log_is_what_the_api_gives(cli, tmp_path):
    options = "--seconds 5 --duty narrow --fault wear --size 0.5 --at 1 --ramp 1 --until 4 --seed 7"
    cli("simulate", "screw-pump", "-o", tmp_path / "log.csv", *options.split())
    wanted = simulate("screw-pump", 5, duty="narrow", fault=Fault("wear", 0.5, 1, 4, 1), seed=7)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "log.csv"), wanted)


def test_help_lists_every_plant_duty_and_fault(cli):
    words = set(cli("simulate", "--help").output.split())
    for name, plant in PLANTS.items():
        assert {name, *plant.duties, *plant.faults} <= words


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("turbine", "centrifugal-pump"),
        ("screw-pump --duty idle", "narrow"),
        ("screw-pump --fault rust", "speed_loss"),
        ("screw-pump --fault speed_loss --size -0.2", "from 0 to 1"),
        ("screw-pump --fault wear --size nan", "finite"),
        ("screw-pump --fault flow_offset", "--size"),
        ("screw-pump --fault wear --at 120", "earlier"),
        ("screw-pump --fault wear --at 5 --until 5", "after its onset"),
        ("screw-pump --fault wear --ramp -1", "0 or more"),
        ("screw-pump --size 0.2", "--fault"),
        ("screw-pump --seconds 0", "from 0.01"),
        ("screw-pump --seconds nan", "from 0.01"),
        ("screw-pump --seconds 1e12", "400000"),
        ("screw-pump --seed -1", "whole number"),
    ],
)
def test_bad_requests_are_refused_with_a_remedy(cli, tmp_path, words, remedy):
    result = cli("simulate", *words.split(), "-o", tmp_path / "log.csv", status=2)
    assert remedy in result.output
    assert not list(tmp_path.iterdir())


def test_the_small_plants_do_without_numba():
    script = (
        "import sys; from dutypoint import simulate; simulate('screw-pump', 1); "
        "simulate('two-tank', 9); print('numba' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script], encoding="utf-8").strip() == "False"
    )
