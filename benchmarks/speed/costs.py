"""CPU time and peak memory, which other work on the machine disturbs less than the clock."""

import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import click


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def command_cost(*words: object) -> Cost:
    """One `dutypoint` command, from the interpreter's start, with the programs that it runs."""
    launcher = [sys.executable, "-m", f"{__package__}.launcher"]
    command = [*launcher, sys.executable, "-m", "dutypoint", *map(str, words)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise click.ClickException(f"`dutypoint {words[0]}` failed: {done.stderr}")
    seconds, peak = map(float, done.stdout.split())
    return Cost(seconds, peak / 1e6)


def seconds_of(work: Callable[[], object], runs: int = 1) -> float:
    """The quickest of some runs in this process."""
    times = []
    for _ in range(runs):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)
