"""Fitting a head: the correction that one fault, at one strength, makes to the healthy model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dutypoint_edge.bank import Head

from ..learning.arrays import Floats
from .terms import FOLDS, Term, term_values
from .tracing import Observations

_RIDGE = 0.3  # observations' worth of belief that a term does nothing
_LEAST_GAIN = 0.02  # in log-likelihood for each observation, for which a term is worth its cost
_CLEAR = 3.0  # standard deviations of the healthy noise
_NOW_AND_THEN = 0.05


@dataclass(frozen=True, eq=False)
class Fitted:
    """`coefficients` is [terms, outputs]. `errors` are on stretches of time that were held out."""

    seen: Observations
    coefficients: Floats
    effects: Floats
    errors: Floats

    @property
    def misfit(self) -> float:
        """Minus the log-likelihood of the held-out errors, up to a constant."""
        return misfit(self.errors, self.seen)

    @property
    def strength(self) -> float:
        """How far the fault is from health, in standard deviations of the healthy noise."""
        squares = _mean(self.seen.residuals**2, self.seen) / usual_variances(self.seen)
        return float(np.sqrt(np.maximum(squares - 1, 0).sum()))

    def head(self, size: float) -> Head:
        left = _mean(self.errors**2, self.seen) - usual_variances(self.seen)
        return Head(
            size=size,
            coefficients=tuple(map(single, self.coefficients.T)),
            spreads=single(np.sqrt(np.maximum(left, 0))),
            roughness=float(self.seen.roughness.mean()),
            roughness_spread=float(self.seen.roughness.std()),
        )


def single(values: Floats) -> tuple[float, ...]:
    """As a device holds them."""
    return tuple(values.astype(np.float32).tolist())


def usual_variances(seen: Observations) -> Floats:
    """Each output's typical healthy variance; vast for one that was never judged."""
    pairs = zip(seen.variances.T, seen.judged.T, strict=True)
    return np.array([np.median(each[judged]) if judged.any() else 1e6 for each, judged in pairs])


def misfit(errors: Floats, seen: Observations) -> float:
    """Minus the log-likelihood of `errors` with a spread of their own, never under the noise's."""
    ratios = _mean(errors**2, seen) / usual_variances(seen)
    return float(0.5 * seen.judged.sum(axis=0) @ np.log(ratios + 0.5))


def fit_head(terms: Sequence[Term], seen: Observations) -> Fitted:
    """Ridge regression of each output's residual on the terms, of which the first is constant."""
    basis = term_values(terms, seen.sources)
    fold = np.arange(len(seen)) * FOLDS // len(seen)
    weights = seen.judged.T.astype(np.float64)
    grams = np.zeros((FOLDS, len(weights), len(terms), len(terms)))
    moments = np.zeros((FOLDS, len(weights), len(terms), 1))
    for block in range(FOLDS):
        rows = fold == block
        weighted = weights[:, None, rows] * basis[rows].T
        grams[block] = weighted @ basis[rows]
        moments[block] = weighted @ seen.residuals[rows].T[:, :, None]
    ridge = ridge_of(terms, basis)
    gram, moment = grams.sum(axis=0) + ridge, moments.sum(axis=0)
    coefficients = np.linalg.solve(gram, moment)[..., 0].T
    without = np.linalg.solve(gram - grams, moment - moments)[..., 0]
    errors = seen.residuals - np.einsum("nt,not->no", basis, without[fold])
    return Fitted(seen, coefficients, basis @ coefficients, errors)


def ridge_of(terms: Sequence[Term], basis: Floats) -> Floats:
    """Light for a term that varies, and heavy for one that these observations hardly move."""
    reaches = np.array([first.length * second.length for first, second in terms])
    still = np.maximum(0.1 * reaches - basis.std(axis=0), 0)
    penalties = _RIDGE * (0.01 * basis.var(axis=0) + 100 * still**2)
    return np.diag([1e-9, *(penalties[1:] + 1e-9)])


def useful_terms(ranked: Sequence[Term], groups: Sequence[Observations]) -> list[Term]:
    """As many of the ranked terms as held-out stretches of time support."""
    toll = _LEAST_GAIN * sum(map(len, groups))
    costs = [
        toll * count + sum(fit_head(ranked[:count], group).misfit for group in groups)
        for count in range(1, len(ranked) + 1)
    ]
    return list(ranked[: int(np.argmin(costs)) + 1])


def signs_of(effects: Floats, clear: Floats) -> tuple[str, ...]:
    """Which way each column of `effects` goes, counting what is beyond `clear` now and then."""
    clear = np.maximum(clear, 0.1 * np.abs(effects).max(axis=0, initial=0))
    ups, downs = ((side * effects > clear).mean(axis=0) > _NOW_AND_THEN for side in (1, -1))
    return tuple(
        ("+" * int(up) + "-" * int(down)) or "0" for up, down in zip(ups, downs, strict=True)
    )


def fault_signs(fits: Sequence[Fitted]) -> tuple[str, ...]:
    """Every way in which any of a fault's heads moves each output."""
    each = [signs_of(fit.effects, _CLEAR * np.sqrt(usual_variances(fit.seen))) for fit in fits]
    seen = ("".join(signs) for signs in zip(*each, strict=True))
    return tuple("".join(way for way in "+-" if way in ways) or "0" for ways in seen)


def _mean(values: Floats, seen: Observations) -> Floats:
    return np.asarray((values * seen.judged).sum(axis=0) / np.maximum(seen.judged.sum(axis=0), 1))
