"""Choosing the few terms in which a fault's effect on the outputs is written."""

from collections.abc import Sequence

import numpy as np

from dutypoint_edge.bank import Ramp
from dutypoint_edge.model import Model

from ..learning.arrays import Floats
from .tracing import Observations

Term = tuple[Ramp, Ramp]

ONE = Ramp(0, 0, -1.0, 1.0)
CONSTANT = (ONE, ONE)
MOST_TERMS = 10
FOLDS = 5

_KNOTS = (0.15, 0.3, 0.45, 0.6, 0.75, 0.9)
_MOST_RAMPS = 150
_MOST_DRIFT = 0.5
_LEAST_TRAVEL = 0.03  # scaled; a source that moves less has not shown how the fault depends on it


def ramp_values(ramp: Ramp, sources: Floats) -> Floats:
    return np.clip(sources[:, ramp.source] - sources[:, ramp.less] - ramp.start, 0, ramp.length)


def term_values(terms: Sequence[Term], sources: Floats) -> Floats:
    """One column for each term."""
    return np.column_stack([ramp_values(a, sources) * ramp_values(b, sources) for a, b in terms])


def offered_ramps(model: Model, sources: Floats) -> list[Ramp]:
    """Hinges in each input and expected output, and steps in each input's moves.

    All are flat outside what `sources` shows, so that a head never extrapolates.
    """
    features = len(model.inputs) + len(model.filters)
    zero = sources.shape[1] - 1
    read = {model.input_of(feature) for network in model.networks for feature in network.features}
    levels = [(source, zero) for source in (*range(features, zero), *sorted(read))]
    moves = [(each.input, index) for index, each in enumerate(model.filters, len(model.inputs))]
    ramps = []
    for source, less in levels + moves:
        series = sources[:, source] - sources[:, less]
        low, high = series.min(), series.max()
        if less == zero:
            spans = [(start, high) for start in (low, *np.quantile(series, _KNOTS))]
        else:
            small = np.quantile(np.abs(series), 0.25)
            spans = [(low, high), (0, high), (-small, small)]
        if high - low > _LEAST_TRAVEL:
            ramps += [
                Ramp(source, less, float(np.float32(start)), float(np.float32(end - start)))
                for start, end in spans
                if end - start > 0.01 * (high - low)
            ]
    return list(dict.fromkeys(ramps))


def revisited(ramps: Sequence[Ramp], logs: Sequence[Observations]) -> list[Ramp]:
    """The ramps of those sources that come and go within a log.

    A source that only drifts cannot be told from a fault that grows, or from the operating point
    at which the fault happened to be recorded.
    """
    drifting: dict[tuple[int, int], bool] = {}
    for source, less in {(ramp.source, ramp.less) for ramp in ramps}:
        series = [log.sources[:, source] - log.sources[:, less] for log in logs]
        folds = [fold for each in series for fold in np.array_split(each, FOLDS) if len(fold)]
        within = sum(fold.var() * len(fold) for fold in folds)
        whole = np.concatenate(series)
        drifting[source, less] = within < (1 - _MOST_DRIFT) * whole.var() * len(whole)
    return [ramp for ramp in ramps if not drifting[ramp.source, ramp.less]]


def ranked_terms(ramps: Sequence[Ramp], groups: Sequence[Observations]) -> list[Term]:
    """Forward selection, as in Friedman's MARS: the constant, then whichever term helps most.

    Each group has coefficients of its own. A chosen ramp is offered again times every other.
    """
    sources = np.concatenate([group.sources for group in groups])
    edges = np.cumsum([len(group) for group in groups])[:-1]
    searches = [_Search(group) for group in groups]
    offer: list[Term] = []

    def add(terms: list[Term]) -> None:
        offer.extend(terms)
        for search, part in zip(
            searches, np.split(term_values(terms, sources), edges), strict=True
        ):
            search.offer(part)

    chosen = [CONSTANT]
    if not ramps:
        return chosen
    add([(ramp, ONE) for ramp in ramps])
    if len(ramps) > _MOST_RAMPS:
        first_gains = np.sum([search.gains() for search in searches], axis=0)
        ramps = [ramps[index] for index in np.argsort(-first_gains)[:_MOST_RAMPS]]
    while len(chosen) < MOST_TERMS:
        gains = np.sum([search.gains() for search in searches], axis=0)
        best = int(np.argmax(gains))
        if gains[best] < 0.005 * len(sources):
            break
        chosen.append(offer[best])
        for search in searches:
            search.take(best)
        if offer[best][1] == ONE:
            add([(offer[best][0], ramp) for ramp in ramps])
    return chosen


class _Search:
    """One group's residuals and the offered terms, both less what the chosen terms explain."""

    def __init__(self, group: Observations) -> None:
        judged = group.judged
        counts = np.maximum(judged.sum(axis=0), 1)
        means = (group.residuals * judged).sum(axis=0) / counts
        self.left = (group.residuals - means) * judged
        self.floor = group.variances.sum(axis=0) / 2 + 1e-30
        self.basis = np.full((len(group), 1), len(group) ** -0.5)
        self.columns = np.empty((len(group), 0))

    def offer(self, columns: Floats) -> None:
        self.columns = np.hstack([self.columns, columns - self.basis @ (self.basis.T @ columns)])

    def gains(self) -> Floats:
        """The rise in log-likelihood that each offered term would bring."""
        norms = np.einsum("ij,ij->j", self.columns, self.columns) + 1e-6 * len(self.left)
        explained = (self.columns.T @ self.left) ** 2 / norms[:, None]
        share = explained / ((self.left**2).sum(axis=0) + self.floor)
        return np.asarray(-0.5 * len(self.left) * np.log1p(-np.minimum(share, 0.999)).sum(axis=1))

    def take(self, index: int) -> None:
        norm = np.linalg.norm(self.columns[:, index])
        if norm > 1e-9:
            unit = self.columns[:, [index]] / norm
            self.basis = np.hstack([self.basis, unit])
            self.left -= unit @ (unit.T @ self.left)
            self.columns -= unit @ (unit.T @ self.columns)
