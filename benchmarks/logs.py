"""Reading and writing a large log, beside pandas. CPU seconds, so one core's worth of work."""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from dutypoint.logs import read_log, write_table

_SIGNALS = ["speed", "valve", "suction", "head", "power"]


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _pandas_read(path: Path, spelling: str, separator: str, decimal: str) -> pd.DataFrame:
    frame = pd.read_csv(path, sep=separator, decimal=decimal, na_values=["Bad"])
    frame["time"] = pd.to_datetime(frame["time"], format=spelling)
    return frame.pivot(index="time", columns="tag", values="value") if "tag" in frame else frame


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true")
    rows = 20_000 if parser.parse_args().short else 1_000_000

    readings = np.random.default_rng(0).normal(100, 10, (rows, len(_SIGNALS))).round(4)
    wide = pd.DataFrame(readings.astype(np.float32), columns=_SIGNALS)
    wide.insert(0, "time", pd.date_range("2024-03-14", periods=rows, freq="s"))
    patchy = wide.assign(head=wide["head"].where(wide["head"] < 120))
    long = wide[: rows // len(_SIGNALS)].melt("time", var_name="tag")
    iso, german = "%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M:%S"

    print(f"| {rows:,} rows | dutypoint, s | pandas, s |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        ours = _seconds(lambda: write_table(wide, path))
        theirs = _seconds(lambda: wide.to_csv(path, index=False))
        print(f"| Write | {ours:.2f} | {theirs:.2f} |")
        for name, frame, spelling, separator, decimal in (
            ("ISO times", wide, iso, ",", "."),
            ("day first, decimal comma, `Bad` cells", patchy, german, ";", ","),
            ("long layout", long, iso, ",", "."),
        ):
            frame.to_csv(
                path,
                index=False,
                sep=separator,
                decimal=decimal,
                date_format=spelling,
                na_rep="Bad",
            )
            ours = _seconds(partial(read_log, path))
            theirs = _seconds(partial(_pandas_read, path, spelling, separator, decimal))
            print(f"| Read: {name} | {ours:.2f} | {theirs:.2f} |")


if __name__ == "__main__":
    main()
