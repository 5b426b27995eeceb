"""How fast the simulators are, and how well the valve follows a real one.

DATA_FOLDER/damadics/actuator3_one_hour.csv is an hour of a sugar factory's control valve (Bartys
and Syfert, DAMADICS, Lublin, 2001), from github.com/dlaredo/ValveActuator-DAMADICS-.
"""

import time
from pathlib import Path

import click
import pandas as pd

from dutypoint.plants import PLANTS, VALVE_SCENARIOS, open_plant, simulate

_SINGLE_SAMPLES = 2000


def _print_speeds(lengths: int) -> None:
    print(f"| Plant | Rows | CPU s | CPU s for {lengths} times as many | One `sample()`, µs |")
    print("|---|---|---|---|---|")
    for name, machine in PLANTS.items():
        live = open_plant(name)
        live.sample()  # compiles, or loads what was compiled
        marks = [time.process_time()]
        rows = len(simulate(name))
        marks.append(time.process_time())
        simulate(name, lengths * machine.seconds)
        marks.append(time.process_time())
        for _ in range(_SINGLE_SAMPLES):
            live.sample()
        each = (time.process_time() - marks[2]) / _SINGLE_SAMPLES * 1e6
        usual, long = marks[1] - marks[0], marks[2] - marks[1]
        print(f"| {name} | {rows:,} | {usual:.3f} | {long:.2f} | {each:.0f} |")


def _print_valve(data_folder: Path | None, scenarios: int) -> None:
    print("\n| Valve | Result |\n|---|---|")
    start = time.process_time()
    for scenario in VALVE_SCENARIOS[:scenarios]:
        simulate("valve", scenario.seconds, duty="official", fault=scenario.fault)
    print(f"| {scenarios} scenarios | {time.process_time() - start:.1f} CPU s |")
    if data_folder:
        real = pd.read_csv(data_folder / "damadics" / "actuator3_one_hour.csv", encoding="utf-8")
        real.columns = pd.Index(["time", *(name.split("_")[0] for name in real.columns[1:])])
        log = simulate("valve", duty=real)
        for name, unit in (("X", "% of stroke"), ("F", "t/h")):
            rmse = ((log[name] - real[name]) ** 2).mean() ** 0.5
            print(f"| RMSE of {name} on the real hour | {rmse:.2f} {unit} |")


@click.command()
@click.argument("data_folder", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--short", is_flag=True, help="Shorter runs and four scenarios.")
def main(data_folder: Path | None, short: bool) -> None:
    """Time the simulators, and compare the valve with a real hour."""
    _print_speeds(2 if short else 30)
    _print_valve(data_folder, 4 if short else len(VALVE_SCENARIOS))


if __name__ == "__main__":
    main()
