import pandas as pd


def test_the_emulated_device_catches_and_names_the_papers_faults(cli, tmp_path):
    said = cli("demo", "--out", tmp_path).output
    assert "emulated cortex-m4f" in said
    pump = pd.read_csv(tmp_path / "screw-pump" / "verdicts.csv")
    alarms = pump.index[pump["status"] == "fault"]
    assert 200 <= alarms[0] <= 202
    assert list(alarms) == list(range(alarms[0], alarms[-1] + 1))
    assert 400 <= alarms[-1] < 420
    assert pump["fault"][399] == "speed_gain"
    assert -0.22 < pump["size"][399] < -0.18
    tanks = pd.read_csv(tmp_path / "two-tank" / "verdicts.csv")["status"]
    assert "fault" not in set(tanks[:2000])
    assert set(tanks[2100:3000]) == {"fault"}
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")
