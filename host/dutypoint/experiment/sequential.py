"""The paper's loop: choose a point, run the machine there, take the reading in, and go again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..learning.arrays import Floats
from ..learning.cascade import grow
from ..learning.dynamics import Feature
from ..learning.levenberg import Examples, huber_loss, typical_error
from ..learning.mnqoa import Estimate, refreshed, take_in
from ..learning.network import Net, with_ones
from ..learning.sded import information_gain
from ..learning.structure import Bank, trained
from .envelope import Envelope
from .search import best_point

REFIT_EVERY = 10
CANDIDATES = 400
_REFIT_STEPS = 40
_MISFIT = 0.4  # of gamma, which is three standard deviations


@dataclass(frozen=True, eq=False)
class Pupil:
    """One output's network during a test, with all that it has been shown.

    `centres` and `scales` turn each input from its own units into the network's.
    """

    estimate: Estimate
    examples: Examples
    features: tuple[Feature, ...]
    centres: Floats
    scales: Floats

    def at(self, points: Floats) -> Floats:
        """What the network reads once the machine has settled at each point."""
        inputs = (points - self.centres[:, None]) / self.scales[:, None]
        return with_ones(inputs[[feature.input for feature in self.features]])

    def leverage(self, points: Floats) -> Floats:
        return self.estimate.leverage(self.at(points))


def next_point(
    pupils: Sequence[Pupil], envelope: Envelope, starts: Floats, rng: np.random.Generator
) -> Floats:
    """The admissible point whose reading tells the most about all the outputs together."""

    def gain(points: Floats) -> Floats:
        return information_gain([pupil.leverage(points) for pupil in pupils])

    return best_point(gain, envelope, starts, rng)


def run_test(
    pupils: Sequence[Pupil],
    envelope: Envelope,
    measure: Callable[[Floats], Sequence[Examples]],
    points: int,
    rng: np.random.Generator,
    most_parameters: int = 0,
) -> list[Pupil]:
    """SDED with MNQOA after each point, and a refit after every few points and after the last.

    `measure` runs the machine at a point. For each output it gives what was read on the way, with
    the settled reading last. A refit may grow a network up to `most_parameters`.
    """
    starts = envelope.sample(CANDIDATES, rng)
    now = list(pupils)
    for first in range(0, points, REFIT_EVERY):
        before = now
        for _ in range(min(REFIT_EVERY, points - first)):
            readings = measure(next_point(now, envelope, starts, rng))
            now = [_shown(pupil, new) for pupil, new in zip(now, readings, strict=True)]
        now = [_refitted(*pair, most_parameters, rng) for pair in zip(now, before, strict=True)]
    return now


def _shown(pupil: Pupil, new: Examples) -> Pupil:
    if not len(new):
        return pupil
    old = pupil.examples
    examples = replace(
        old,
        x=np.hstack([old.x, new.x]),
        y=np.append(old.y, new.y),
        fold=np.append(old.fold, new.fold),
    )
    error = float(new.errors(pupil.estimate.net.predict(new.x))[-1])
    return replace(pupil, estimate=take_in(pupil.estimate, new.x[:, -1:], error), examples=examples)


def _refitted(pupil: Pupil, before: Pupil, most_parameters: int, rng: np.random.Generator) -> Pupil:
    """MNQOA's steps are long where P is wide. If they went astray, the last refit is the start."""
    examples, gamma = pupil.examples, pupil.estimate.gamma

    def errors(net: Net) -> Floats:
        return examples.errors(net.predict(examples.x))

    start = min(
        pupil.estimate.net, before.estimate.net, key=lambda net: huber_loss(errors(net), gamma / 3)
    )
    estimate = refreshed(replace(pupil.estimate, net=start), examples, _REFIT_STEPS)
    newest = errors(estimate.net)[len(before.examples) :]
    if most_parameters and len(newest) and typical_error(newest) > _MISFIT * gamma:
        grown = _grown(estimate.net, pupil, most_parameters, rng)
        estimate = refreshed(replace(estimate, net=grown), examples, steps=0)
    return replace(pupil, estimate=estimate)


def _grown(net: Net, pupil: Pupil, most_parameters: int, rng: np.random.Generator) -> Net:
    """Growth may drop features. They stay on with no weight, so that SDED still explores them."""
    examples = pupil.examples
    bank = Bank(list(pupil.features), replace(examples, x=examples.x[:-1]), span=10**9)
    best = grow(trained(net, tuple(range(len(pupil.features))), bank), bank, most_parameters, rng)
    layer = np.zeros((best.net.unit_count + 1, net.width))
    layer[:, [*best.picks, -1]] = best.net.layer
    return Net.of(layer, best.net.gains)
