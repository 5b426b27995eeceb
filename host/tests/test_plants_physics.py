"""Each simulator against figures worked out apart from it."""

import numpy as np
import pandas as pd
import pytest

from dutypoint.plants import VALVE_SCENARIOS, Fault, settled, simulate


def held(plant, seconds, fault=None, **inputs):
    """The readings late in a run at constant inputs."""
    log = simulate(plant, duty=pd.DataFrame({"time": [0, seconds], **inputs}), fault=fault)
    return log[-len(log) // 4 :].mean()


@pytest.mark.parametrize(
    ("fault", "torque", "flow"),
    [
        (None, 17.826, 132.1),
        ("speed_loss", 17.571, 103.68),
        ("wear", 17.826, 130.1),
        ("bearing_friction", 18.179, 132.1),
        ("wrong_oil", 18.071, 132.97),
        ("air_in_suction", 17.826, 103.68),
    ],
)
def test_screw_pump(fault, torque, flow):
    mean = held("screw-pump", 40, fault and Fault(fault, 0.2), dp=20, speed=2900)
    assert mean.torque == pytest.approx(torque, abs=0.002)
    assert mean.flow == pytest.approx(flow, abs=0.04)


@pytest.mark.parametrize(
    ("fault", "level"),
    [
        (None, 0.09061),
        ("pump1_loss", 0.08178),
        ("pump2_loss", 0.06546),
        ("tank2_leak", 0.06292),
        ("blocked_drain", 0.14158),
        ("blocked_pipe", 0.09061),
    ],
)
def test_two_tanks(fault, level):
    mean = held("two-tank", 4000, fault and Fault(fault, 0.2), q1=1e-5, q2=3e-5)
    assert mean.level == pytest.approx(level, abs=1e-4)


@pytest.mark.parametrize(
    ("plant", "duty", "fault", "steady", "effort"),
    [
        ("screw-pump", "flow_control", "speed_loss", "flow", "speed"),
        ("two-tank", "level_control", "pump2_loss", "level", "q2"),
        ("centrifugal-pump", "pressure_control", "impeller_wear", "dp", "speed"),
        ("valve", "flow_control", "f18", "F", "CV"),
    ],
)
def test_a_controller_hides_a_fault_by_working_harder(plant, duty, fault, steady, effort):
    ratio = simulate(plant, duty=duty, fault=Fault(fault, 0.1)).mean()
    ratio /= simulate(plant, duty=duty).mean()
    assert ratio[steady] == pytest.approx(1, abs=0.015)
    assert ratio[effort] > 1.04


@pytest.mark.parametrize(
    ("fault", "dp", "power"),
    [
        (None, 28.872, 62.29),
        ("impeller_wear", 23.098, 62.29),
        ("internal_leakage", 26.208, 66.01),
        ("friction", 28.872, 67.49),
        ("clogging", 25.672, 62.29),
        ("cavitation", 23.098, 62.29),
        ("dry_run", 0, 7.935),
    ],
)
def test_centrifugal_pump(fault, dp, power):
    mean = held("centrifugal-pump", 20000, fault and Fault(fault, 0.2), speed=2900, flow=4)
    assert [mean.dp, mean.power] == pytest.approx([dp, power], abs=0.12)


def test_field_sensors():
    steady = pd.DataFrame({"time": [0, 30 * 86400], "speed": 2900, "flow": 4})
    error = (
        simulate("centrifugal-pump", duty=steady).dp - settled("centrifugal-pump", [2900, 4])[0, 0]
    )
    day = error[:86400].where(error.abs() < 2)
    assert day.std() == pytest.approx(0.25, rel=0.03)
    assert day.autocorr() == pytest.approx(0.8, abs=0.02)
    assert np.diff(day.dropna().sort_values().unique()).min() == pytest.approx(0.05)
    assert abs(error[-86400:].mean()) == pytest.approx(0.25, abs=0.02)
    assert (error.abs() > 3).sum() == pytest.approx(720, rel=0.15)
    assert (error.isna() & error.shift().notna()).sum() == pytest.approx(720, rel=0.15)


def test_cavitation_has_four_times_the_noise():
    steady = pd.DataFrame({"time": [0, 20000], "speed": 2900, "flow": 4})
    dp = simulate("centrifugal-pump", duty=steady, fault=Fault("cavitation", 0.1)).dp
    assert dp.quantile(0.841) - dp.median() == pytest.approx(1.0, rel=0.1)


def test_a_day_has_stops_and_never_the_unseen_speed():
    speed = simulate("centrifugal-pump").speed.rolling(9, min_periods=1).median()
    assert 3 <= ((speed < 1000) & (speed.shift() >= 1000)).sum() <= 8
    assert speed.max() < simulate("centrifugal-pump", 3600, duty="unseen_speed").speed.quantile(
        0.01
    )


def test_the_valve_follows_a_real_hour(public_data):
    real = pd.read_csv(public_data / "damadics" / "actuator3_one_hour.csv")
    real = real.rename(columns={"t_s": "time"}).rename(columns=lambda name: name.split("_")[0])
    log = simulate("valve", duty=real)
    assert [np.sqrt(np.mean((log[n] - real[n]) ** 2)) for n in "XF"] == pytest.approx(
        [2, 2], abs=0.1
    )


def test_the_official_drive_clips_the_flow_meter():
    flow = simulate("valve", 1500, duty="official").F[300:]
    assert (flow == 40).mean() == pytest.approx(0.37, abs=0.01)


def test_valve_faults_reach_the_signals_they_should():
    def run(name, size):
        return simulate("valve", 600, duty="official", fault=Fault(name, size))

    healthy = run("f1", 0)
    assert run("f14", 0.5).ne(healthy).any().pipe(lambda hit: list(hit.index[hit])) == ["Ps"]
    assert run("f1", 0.5).X[10:].max() == pytest.approx(50, abs=0.6)
    assert run("f17", 0.75).P2.mean() == pytest.approx(650, abs=1)
    assert (run("f7", 0.25)["T"] == 200).all()
    pd.testing.assert_frame_equal(run("f6", 19.75 * 0.25 / 12), run("f18", 0.25))


def test_there_are_44_scenarios():
    by_name = {scenario.name: scenario for scenario in VALVE_SCENARIOS}
    assert len(by_name) == 44
    assert len({scenario.fault.name for scenario in VALVE_SCENARIOS}) == 19
    assert by_name["f1 small"].seconds == 1500
    assert by_name["f18 incipient"].seconds == 85500
