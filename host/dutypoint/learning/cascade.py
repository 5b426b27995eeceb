"""Growing a network from a constant, one feature or one unit at a time, and pruning it again.

Each step tries the candidate that best correlates with what is still unexplained (cascade
correlation), trains the whole network, and keeps the change if the held-out error falls.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from .arrays import Floats
from .holdout import held_out_error
from .levenberg import LEAST_ERROR, Examples, Linearised, linearise, train
from .network import Net, parameter_count, with_ones

MOST_UNITS, MOST_FEATURES = 10, 20
_CANDIDATE_UNITS = 48
_PATIENCE = 2
_GAIN_PER_PARAMETER = 0.002  # of the held-out error: what a parameter must earn to stay
_LEAST_GAIN = 0.005


@dataclass(frozen=True, eq=False)
class Grown:
    """A network, the rows of the feature bank that it reads, and its held-out error."""

    net: Net
    picks: tuple[int, ...]
    error: float

    @property
    def merit(self) -> float:
        """Lower is better."""
        return float(np.log(self.error)) + _GAIN_PER_PARAMETER * len(self.net.weights)


def examples_of(bank: Examples, picks: tuple[int, ...]) -> Examples:
    """`bank.x` has a row for every feature on offer; a network sees a few of them, and a one."""
    return replace(bank, x=with_ones(bank.x[list(picks)]))


def trained(net: Net, picks: tuple[int, ...], bank: Examples, steps: int = 25) -> Grown:
    examples = examples_of(bank, picks)
    net = train(net, examples, steps, tolerance=0.06 / steps)
    return Grown(net, picks, held_out_error(net, examples))


def constant(bank: Examples) -> Grown:
    return trained(Net(np.array([np.median(bank.y)]), 1), (), bank)


def grow(
    start: Grown,
    bank: Examples,
    most_parameters: int,
    rng: np.random.Generator,
    most_units: int = MOST_UNITS,
) -> Grown:
    """The best network met on the way. Growth goes on a little past it, to get over a plateau."""
    best = now = start
    misses = 0
    while misses < _PATIENCE and best.error > 2 * LEAST_ERROR:
        options = [
            trained(net, picks, bank)
            for net, picks in _larger(now, bank, most_parameters, most_units, rng)
        ]
        if not options:
            break
        now = min(options, key=lambda option: option.merit)
        if now.merit < best.merit - _LEAST_GAIN:
            best = now = _pruned(now, bank, _without_a_feature)
            misses = 0
        else:
            misses += 1
    return _pruned(_pruned(best, bank, _without_a_unit), bank, _without_a_feature)


def _larger(
    now: Grown, bank: Examples, most_parameters: int, most_units: int, rng: np.random.Generator
) -> Iterator[tuple[Net, tuple[int, ...]]]:
    """The network with one more feature and with one more unit, where each shows promise."""
    net, picks, units = now.net, now.picks, now.net.unit_count
    x = examples_of(bank, picks).x
    problem = linearise(net, examples_of(bank, picks))
    whitened = _whitened(problem)
    options = []
    if len(picks) < min(MOST_FEATURES, len(bank.x)) and (
        parameter_count(len(picks) + 1, units) <= most_parameters
    ):
        gains = _feature_gains(net, x, bank.x, problem, whitened)
        gains[list(picks)] = -1
        layer = np.insert(net.layer, -1, 0.0, axis=1)
        options.append((gains.max(), Net.of(layer, net.gains), (*picks, int(gains.argmax()))))
    if picks and units < most_units and parameter_count(len(picks), units + 1) <= most_parameters:
        weights = _random_units(x, rng)
        gains = _gains(np.tanh(weights @ x), problem, whitened)
        layer = np.vstack([net.layer, weights[gains.argmax()]])
        options.append((gains.max(), Net.of(layer, np.append(net.gains, 0.0)), picks))
    # A unit gains more in training than its random start shows, so it gets the benefit of doubt.
    most = max((gain for gain, _, _ in options), default=0.0)
    return ((net, picks) for gain, net, picks in options if gain >= most / 8)


def _whitened(problem: Linearised) -> Floats:
    """Rows that span what the present parameters can already explain."""
    values, vectors = np.linalg.eigh(problem.information())
    values = np.maximum(values, 1e-13 * values[-1])
    return np.asarray((vectors / np.sqrt(values)).T @ problem.r)


def _gains(candidates: Floats, problem: Linearised, whitened: Floats) -> Floats:
    """The squared error that each candidate removes, once the other parameters have adjusted."""
    overlap = candidates @ whitened.T
    fresh = np.einsum("ij,ij->i", candidates, candidates) - np.einsum("ij,ij->i", overlap, overlap)
    unexplained = problem.errors - (whitened @ problem.errors) @ whitened
    return np.asarray((candidates @ unexplained) ** 2 / (np.abs(fresh) + problem.decay.max()))


def _feature_gains(
    net: Net, x: Floats, features: Floats, problem: Linearised, whitened: Floats
) -> Floats:
    """A feature may act by itself, or through the units; the better way counts."""
    gains = _gains(features, problem, whitened)
    if net.unit_count:
        slopes = net.slopes(x)
        strongest = slopes[np.argsort(-slopes.std(axis=1))[:2]]
        for slope in strongest:
            gains = np.maximum(gains, _gains(features * slope, problem, whitened))
    return gains


def _random_units(x: Floats, rng: np.random.Generator) -> Floats:
    """Units of many directions and steepnesses, each bending at one of the points."""
    shape = (_CANDIDATE_UNITS, len(x) - 1)
    directions = rng.normal(size=shape) * np.where(rng.random(shape) < 0.5, 1, 0.05)
    along = directions @ x[:-1]
    steepness = rng.uniform(0.4, 2, len(along)) / np.maximum(along.std(axis=1), 0.1)
    bends = along[np.arange(len(along)), rng.integers(x.shape[1], size=len(along))]
    return np.column_stack([directions, -bends]) * steepness[:, None]


def _pruned(
    now: Grown, bank: Examples, smaller: Callable[[Grown, Examples], Grown | None]
) -> Grown:
    while (option := smaller(now, bank)) and option.merit <= now.merit:
        now = option
    return now


def _least_missed(now: Grown, bank: Examples, groups: list[list[int]]) -> tuple[int, Floats] | None:
    """The group of parameters that is cheapest to zero, and the weights that make up for it.

    This is optimal brain surgery. None where even that group is plainly needed.
    """
    problem = linearise(now.net, examples_of(bank, now.picks))
    shape = np.linalg.pinv(problem.information(), rcond=1e-14, hermitian=True)
    weights = now.net.weights
    pulls = [np.linalg.lstsq(shape[np.ix_(g, g)], weights[g])[0] for g in groups]
    costs = [float(weights[g] @ pull) for g, pull in zip(groups, pulls, strict=True)]
    if not costs or min(costs) > 0.05 * (problem.errors @ problem.errors):
        return None
    least = int(np.argmin(costs))
    return least, weights - shape[:, groups[least]] @ pulls[least]


def _without_a_feature(now: Grown, bank: Examples) -> Grown | None:
    net = now.net
    groups = [list(range(f, net.layer.size, net.width)) for f in range(len(now.picks) - 1)]
    if not (found := _least_missed(now, bank, groups)):
        return None
    feature, mended = found[0], Net(found[1], net.width)
    picks = now.picks[:feature] + now.picks[feature + 1 :]
    return trained(Net.of(np.delete(mended.layer, feature, axis=1), mended.gains), picks, bank)


def _without_a_unit(now: Grown, bank: Examples) -> Grown | None:
    net = now.net
    if not (
        found := _least_missed(now, bank, [[net.layer.size + j] for j in range(net.unit_count)])
    ):
        return None
    unit = found[0]
    smaller = Net.of(np.delete(net.layer, unit + 1, axis=0), np.delete(net.gains, unit))
    return trained(smaller, now.picks, bank)
