"""Signals logged at their own moments, brought onto common rows without looking ahead."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .limits import MAX_READINGS, require_at_most
from .log import Floats, Notes, Rows
from .pacing import spread_repeats, usual_step

# A reading goes stale when its signal has been silent for this many of its own steps.
STALE_STEPS = 2.5


@dataclass(frozen=True)
class Track:
    """One signal's readings, oldest first, and the rows of the file that they came from."""

    seconds: Floats
    values: Floats
    rows: Rows


def merge(
    tracks: list[Track], period: float | None, hold: float | None, notes: Notes
) -> tuple[Floats, Floats, Rows]:
    """Return common times, the values at them, and a row of the file at or before each."""
    keys = [_numbered(track.seconds) for track in tracks]
    shared, first = np.unique(np.concatenate(keys), return_index=True)
    sources = np.concatenate([track.rows for track in tracks])[first]
    busiest = max(tracks, key=lambda track: len(track.seconds))
    if _in_step(np.unique(shared.real), np.unique(busiest.seconds)):
        require_at_most(len(shared) * len(tracks), MAX_READINGS, "readings")
        values = np.full((len(shared), len(tracks)), np.nan, order="F")
        for column, (track, key) in enumerate(zip(tracks, keys, strict=True)):
            values[np.searchsorted(shared, key), column] = track.values
        seconds = spread_repeats(shared.real, values, notes)
        for column, (track, key) in enumerate(zip(tracks, keys, strict=True)):
            own = seconds[np.searchsorted(shared, key)]
            if hold is not None or is_slower(own, usual_step(seconds)):
                values[:, column] = held(own, track.values, seconds, hold, notes)
        return seconds, values, sources

    step = period or usual_step(busiest.seconds) or usual_step(shared.real) or 1.0
    patience = max(step, _patience(busiest.seconds) if hold is None else hold)
    grid = _grid(shared.real, busiest.seconds[0], step, patience, len(tracks))
    values = np.array([held(t.seconds, t.values, grid, hold, notes, step) for t in tracks]).T
    notes["Rates"] = "signals have their own stamps; each row takes the latest readings"
    return grid, values, sources[np.searchsorted(shared.real, grid + 1e-7, side="right") - 1]


def is_slower(own: Floats, period: float | None) -> bool:
    """Tell whether readings at these times come, as a rule, only every few rows."""
    return len(own) > 2 and period is not None and (usual_step(own) or 0) > 1.5 * period


def held(
    own: Floats, values: Floats, at: Floats, hold: float | None, notes: Notes, least: float = 0.0
) -> Floats:
    """Return the latest reading at each of the times `at`, or NaN once it is stale."""
    if not own.size:
        return np.full(len(at), np.nan)
    limit = max(least, _patience(own) if hold is None else hold)
    stands = f"{STALE_STEPS:g} of its signal's usual steps" if hold is None else f"{hold:g} s"
    notes["Held"] = f"a reading stands until the next, for at most {stands} (--hold)"
    latest = np.searchsorted(own, at + 1e-7, side="right") - 1
    return np.where((latest >= 0) & (at - own[latest] <= limit + 1e-7), values[latest], np.nan)


def _patience(seconds: Floats) -> float:
    """The upper quartile allows for signals that are logged only when they change."""
    steps = np.diff(np.unique(seconds))
    return STALE_STEPS * float(np.quantile(steps, 0.75, method="lower")) if steps.size else 0.0


def _in_step(stamps: Floats, busiest: Floats) -> bool:
    """Tell whether the busiest signal keeps a steady pace, and no other reports in between."""
    step = usual_step(busiest)
    if step is None:
        return len(stamps) == 1
    crowded = [np.count_nonzero(np.diff(times) < 0.75 * step) for times in (stamps, busiest)]
    steady = np.mean(np.abs(np.diff(busiest) / step - 1) < 0.5) >= 0.6
    return bool(steady and crowded[0] <= crowded[1])


def _numbered(seconds: Floats) -> NDArray[np.complex128]:
    """Pair each time with its count among equals; complex numbers sort as such pairs do."""
    count = np.arange(len(seconds)) - np.searchsorted(seconds, seconds)
    return np.asarray(seconds + 1j * count, np.complex128)


def _grid(seconds: Floats, origin: float, step: float, patience: float, width: int) -> Floats:
    """Return even times that cover the readings, leaving out stretches with none."""
    # A row comes just after each scan of the signals, so that jitter does not split the scan.
    origin += step * float(np.quantile(((seconds - origin) / step + 0.5) % 1 - 0.5, 0.99))
    slots = np.unique(np.ceil((seconds - origin) / step - 1e-6))
    counts = np.minimum(np.diff(slots, append=slots[-1] + 1), np.ceil(patience / step))
    require_at_most(counts.sum() * width, MAX_READINGS, "readings once its rates are merged")
    runs = counts.astype(np.intp)
    within = np.arange(runs.sum()) - np.repeat(np.cumsum(runs) - runs, runs)
    return np.asarray(origin + (np.repeat(slots, runs) + within) * step)
