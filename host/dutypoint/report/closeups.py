"""One event from near by: its signals, the causes as they were ranked, and the residual plane."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dutypoint_edge.verdict import UNKNOWN

from ..faults import CauseTrace, trace_causes
from ..logs.log import Floats
from .chart import Axis, Chart, number_axis
from .outcome import Event
from .signals import Panel, output_panel
from .spelling import span_text, unit_of
from .timeline import COLUMNS, timeline

MOST_OUTPUTS = 3
_MOST_CAUSES = 5
_LEAST_MARGIN = 30  # rows on either side of an event
_LEAD_IN = 20_000  # samples replayed before the onset, to bring filters and drift up to date
_MOST_TRACED = 20_000
_SHARES = Axis(0, 1, [(0, "0%"), (50, "50%"), (100, "100%")])


@dataclass(frozen=True)
class Ranking:
    """`causes` are the likeliest, each with its style and its mean probability in the alarm.

    `traced` is how much of a long event the charts cover, and empty if they cover it all.
    """

    causes: list[tuple[str, str, float]]
    over_time: Chart
    plane: Chart
    traced: str


@dataclass(frozen=True)
class CloseUp:
    event: Event
    panels: list[Panel]
    ranking: Ranking | None


def close_up(event: Event) -> CloseUp:
    log = event.checked.log
    margin = max((event.last_row - event.onset_row) // 3, _LEAST_MARGIN)
    first, last = max(event.onset_row - margin, 0), min(event.last_row + margin, len(log) - 1)
    line = timeline(log, first, last)
    panels = [output_panel(event.checked, line, name) for name in event.outputs[:MOST_OUTPUTS]]
    for panel in panels:
        for chart in filter(None, (panel.chart, panel.departure)):
            onset = line.x[[event.onset_row - first]]
            chart.stripes("onset", onset, onset)
    return CloseUp(event, panels, _ranking(event))


def _ranking(event: Event) -> Ranking | None:
    """None if the alarm ended before the bank had weighed the causes once."""
    model, samples = event.checked.model, event.checked.samples
    rows = [event.onset_row, event.first_row, event.last_row]
    onset, alarm, end = samples.sample_of_row[rows].tolist()
    onset, last = max(onset, alarm - _MOST_TRACED), min(end, alarm + _MOST_TRACED)
    start = max(onset - _LEAD_IN, 0)
    trace = trace_causes(model, samples.values[start : last + 1], samples.missed[start : last + 1])
    trace = trace.between(onset - start, last - start)
    if not len(trace.samples):
        return None
    in_alarm = trace.probabilities[trace.samples >= min(alarm - start, trace.samples[-1])]
    means = in_alarm.mean().sort_values(ascending=False, kind="stable")[:_MOST_CAUSES]
    styles = {
        str(cause): "unknown" if cause == UNKNOWN else f"cause{rank}"
        for rank, cause in enumerate(means.index)
    }
    first_row, last_row = samples.source_rows[[onset, last]].tolist()
    line = timeline(event.checked.log, first_row, last_row)
    x = line.x[samples.source_rows[trace.samples + start] - first_row]
    # The paper's plane sums the residuals over one window.
    window = min(int(trace.samples[0]), alarm - start) + model.bank.window
    early = trace.between(0, max(window, int(in_alarm.index[0])))
    return Ranking(
        [(cause, style, float(means[cause])) for cause, style in styles.items()],
        _over_time(trace.probabilities, styles, line.axis, x),
        _plane(event, early, styles, x[: len(early.samples)] - line.x[0]),
        span_text(event.checked.log, first_row, last_row) if last < end else "",
    )


def _over_time(odds: pd.DataFrame, styles: dict[str, str], axis: Axis, x: Floats) -> Chart:
    """Probabilities stacked from the likeliest up. Each stands until the next round."""
    columns = np.arange(len(x)) * COLUMNS // 2 // len(x)
    tops = odds[list(styles)].groupby(columns).mean().cumsum(axis="columns").to_numpy()
    starts = x[np.flatnonzero(np.diff(columns, prepend=-1))]
    steps = np.append(np.repeat(starts, 2)[1:], axis.high)
    chart, below = Chart(axis, _SHARES), np.zeros(len(steps))
    for style, top in zip(styles.values(), np.repeat(tops, 2, axis=0).T, strict=True):
        chart.area(f"share {style}", steps, below, top)
        below = top
    return chart


def _plane(event: Event, trace: CauseTrace, styles: dict[str, str], elapsed: Floats) -> Chart:
    """Each candidate's cumulative residuals on two outputs. The best stays nearest the origin."""
    model = event.checked.model
    paths = trace.cumulative_residuals()
    leading = [cause for cause in styles if cause in paths]
    ends = pd.DataFrame([paths[cause].iloc[-1] for cause in leading], columns=list(model.outputs))
    # Of the outputs that raised no alarm, the one that sets the candidates furthest apart.
    telling = (ends.max() / ends.min()).sort_values(ascending=False, kind="stable").index
    names = list(dict.fromkeys([*event.outputs, *telling]))[:2]

    def axis(name: str) -> Axis:
        unit = unit_of(model.signals[model.names.index(name)])
        return _from_zero(float(ends[name].max()), f"{name} unexplained {unit and f'({unit})'}")

    if len(names) == 2:
        chart = Chart(axis(names[0]), axis(names[1]))
    else:
        chart = Chart(_from_zero(float(elapsed[-1]), "time after the onset"), axis(names[0]))
    some = np.unique(np.linspace(0, len(elapsed) - 1, 60).astype(np.intp))
    for cause in [*(cause for cause in paths if cause not in styles), *leading[::-1]]:
        across = paths[cause][names[0]].to_numpy() if len(names) == 2 else elapsed
        x, y = across[some], paths[cause][names[-1]].to_numpy()[some]
        chart.line(f"path {styles.get(cause, 'other')}", np.append(0, x), np.append(0, y))
        if cause in styles:
            chart.line(f"tip {styles[cause]}", x[-1:], y[-1:])
    return chart


def _from_zero(most: float, title: str) -> Axis:
    return number_axis(0, 1.1 * most or 1.0, title.strip(), margin=0, steps=5)
