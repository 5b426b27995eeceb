"""The C monitor's rules, on a model written out by hand: y = u, within 0.1."""

from dataclasses import replace
from itertools import groupby
from math import inf, nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dutypoint_edge.errors import InputError
from dutypoint_edge.model import Filter, Gate, Limits, Model, Network, Region, Signal
from dutypoint_edge.monitor import Monitor

LINE = Network((0,), 0, (1.0, 0.0), (1e-3, 0.0, 1e-3), gamma=0.1)
LIMITS = Limits(0.12, (0.08, 0.04, 0.025), 0.05, 0.025, reach=(1.0,))
MODEL = Model(
    signals=tuple(
        Signal(name, 2.0, 1.0, valid_low=-100, valid_high=100, frozen_after=20) for name in "uyz"
    ),
    regions=(Region(-1.5, 1.0, -0.5, 0.5),),
    filters=(),
    networks=(LINE, LINE),
    limits=(LIMITS, LIMITS),
    period=1.0,
)
GATED = replace(
    MODEL,
    gate=Gate("u > 0.1", 0, 0.1, 1e30, start_samples=8, cruising=1.0),
    limits=(replace(LIMITS, collapse=0.3, start_error=5.0),) * 2,
)


def healthy(count=600, noise=0.03):
    rng = np.random.default_rng(0)
    u = 2 + 0.3 * np.sin(np.arange(count) / 20)
    return np.column_stack([u, *(u + rng.normal(0, noise, (2, count)))])


def verdicts(rows, model=MODEL):
    monitor = Monitor(model)
    return [monitor.step(row) for row in rows.tolist()]


def runs(rows, model=MODEL):
    """Each run of one status, as (status, first sample)."""
    statuses = enumerate(verdict.status for verdict in verdicts(rows, model))
    return [(status, next(run)[0]) for status, run in groupby(statuses, lambda pair: pair[1])]


def test_healthy_running_is_healthy_after_a_moment():
    assert runs(healthy()) == [("settling", 0), ("healthy", 3)]


def test_a_large_fault_trips_on_its_third_sample_and_clears_promptly():
    rows = healthy()
    rows[200:400, 1] -= 1
    *_, fault, cleared = runs(rows)
    assert fault == ("fault", 202)
    assert cleared[0] == "healthy"
    assert 400 < cleared[1] <= 415
    assert verdicts(rows)[300].onset_age == 100


@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("length", [1, 2])
def test_a_spike_raises_no_alarm(column, length):
    rows = healthy()
    rows[200 : 200 + length, column] = 60
    assert "fault" not in dict(runs(rows))


def test_a_small_lasting_fault_is_found_and_dated():
    rows = healthy()
    rows[200:, 1] += 0.06
    *_, (status, first) = runs(rows)
    assert status == "fault"
    assert 200 < first < 260
    assert 599 - verdicts(rows)[-1].onset_age == pytest.approx(200, abs=15)


def test_a_rise_in_spread_is_a_fault():
    rows = healthy()
    rows[300:, 1] = rows[300:, 0] + 0.11 * (-1) ** np.arange(300)
    assert runs(rows)[-1][0] == "fault"


def test_a_fault_at_the_limit_does_not_chatter():
    rows = healthy(20_000)
    rows[200:, 1] += 0.03 * (np.arange(19_800) % 900 < 600)
    assert 1 <= [status for status, _ in runs(rows)].count("fault") <= 5


def test_short_faults_far_apart_each_clear_promptly():
    rows = healthy(20_000)
    rows[np.arange(20_000) % 1000 >= 995, 1] += 0.2
    assert [verdict.status for verdict in verdicts(rows)].count("fault") < 20 * 25


@pytest.mark.parametrize("reading", [nan, inf, -inf, 1e30, -9999])
@pytest.mark.parametrize("column", [0, 1])
def test_a_bad_reading_is_reported_and_forgotten(reading, column):
    rows = healthy()
    rows[200:203, column] = reading
    assert runs(rows)[2:] == [("bad_signal", 200), ("healthy", 203)]


def test_a_bad_output_does_not_blind_the_other():
    rows = healthy()
    rows[100:, 1] = nan
    rows[200:, 2] += 1
    last = verdicts(rows)[-1]
    assert (last.status, last.outputs["y"].status) == ("fault", "bad_signal")


@pytest.mark.parametrize("column", [0, 1])
def test_a_frozen_reading_is_a_bad_signal_and_leaves_no_alarm_behind(column):
    rows = healthy()
    rows[200:400, column] = rows[200, column]
    statuses = [verdict.status for verdict in verdicts(rows)]
    assert set(statuses[220:400]) == {"bad_signal"}
    assert "fault" not in statuses[400:]


def test_a_reading_pinned_where_it_should_be_is_a_bound():
    signals = tuple(replace(s, live_high=2.1) if s.name == "y" else s for s in MODEL.signals)
    model = replace(MODEL, signals=signals, networks=(replace(LINE, rail_high=0.1), LINE))
    rows = healthy()
    rows[:, 1] = np.minimum(rows[:, 1], 2.1)
    assert runs(rows, model)[-1] == ("healthy", 3)
    rows[300:, 1] = 2.1
    assert runs(rows, model)[-1][0] == "fault"


def test_outside_the_region_only_a_far_residual_is_a_fault():
    rows = healthy()
    rows[200:] += 2
    rows[200:, 1] += 0.5
    assert runs(rows)[-1] == ("unfamiliar", 200)
    rows[400:, 1] = 20
    assert runs(rows)[-1] == ("fault", 402)


def test_a_stop_and_start_raise_no_alarm():
    rows = healthy()
    rows[200:300] = 0
    rows[300:305, 1:] = 0
    statuses = [status for status, _ in runs(rows, GATED)]
    assert statuses[2:4] == ["stopped", "settling"]
    assert statuses[-1] == "healthy"
    assert "fault" not in statuses


def test_an_alarm_outlasts_a_stop():
    rows = healthy()
    rows[100:, 1] -= 0.2
    rows[200:300] = 0
    assert "healthy" not in [verdict.status for verdict in verdicts(rows, GATED)[110:]]


def test_a_dry_run_is_a_fault_even_at_an_unknown_duty():
    rows = healthy()
    rows[200:, 0] += 8
    rows[200:, 1] = 0
    assert runs(rows, GATED)[-1] == ("fault", 202)


def test_drift_is_followed_but_wear_is_not_learned_away():
    limits = replace(LIMITS, drift=0.06, drift_rate=1e-5)
    model, rows = replace(MODEL, limits=(limits, limits)), healthy(100_000, noise=0.01)
    rows[:, 1] += np.linspace(0, 0.05, len(rows))
    assert runs(rows, model)[-1] == ("healthy", 3)
    rows[:, 1] += np.linspace(0, 0.15, len(rows))
    assert runs(rows, model)[-1][0] == "fault"


def test_a_long_gap_settles_for_a_bounded_time():
    limits = replace(LIMITS, reset_doubt=1.0, gap_doubt=0.01, doubt_rate=0.1)
    lagging = replace(LINE, features=(1,))
    monitor = Monitor(
        replace(MODEL, filters=(Filter(0, 0, 0.9),), networks=(lagging,) * 2, limits=(limits,) * 2)
    )
    rows = healthy().tolist()
    assert [monitor.step(row).status for row in rows[:100]][-1] == "healthy"
    monitor.skip(1)
    assert monitor.step(rows[101]).status == "healthy"
    monitor.skip(10**12)
    after = [monitor.step(row).status for row in rows[102:130]]
    assert (after[0], after[-1]) == ("settling", "healthy")


def test_readings_may_come_by_name_and_one_left_out_is_missing():
    monitor = Monitor(MODEL)
    assert monitor.step({"z": 2, "u": 2, "y": 2}).outputs["y"].expected == 2
    assert monitor.step({"u": 2, "y": 2}).status == "bad_signal"
    with pytest.raises(InputError, match="u, y, z"):
        monitor.step([2, 2])


@given(st.lists(st.lists(st.floats(width=32), min_size=3, max_size=3), max_size=30))
def test_no_readings_can_poison_the_monitor(junk):
    monitor = Monitor(MODEL)
    for row in junk:
        verdict = monitor.step(row)
        assert verdict.status != "healthy" or np.isfinite(row).all()
    assert [monitor.step(row).status for row in healthy(1500).tolist()][-1] == "healthy"
