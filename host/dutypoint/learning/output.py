"""One output's network, from first growth to the factor of P that a monitor carries."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from dutypoint_edge.model import Network

from .arrays import Floats, Rows
from .cascade import grow, leap
from .dynamics import Feature
from .holdout import fold_steps, held_out_errors
from .levenberg import FOLDS, LEAST_ERROR, Examples, linearise, train, typical_error
from .mnqoa import Estimate, estimate_of
from .network import Net
from .pairing import paired
from .sded import take_best_rows
from .signals import resolution
from .structure import Bank, constant, trained
from .survey import Survey
from .thresholds import independent_looks

GROWTH_ROWS, TRAINING_ROWS, POOL_ROWS, SDED_POINTS = 2500, 8000, 20_000, 100
_ROWS_PER_PARAMETER = 6
_PLAIN_GAIN = 0.02


@dataclass(frozen=True, eq=False)
class Offer:
    """The features that networks may choose from, at the rows on which they choose."""

    features: list[Feature]
    rows: Rows
    points: Floats

    def only(self, filtered: Collection[Feature]) -> "Offer":
        """The inputs themselves, and these filtered copies."""
        keep = [at for at, each in enumerate(self.features) if not each.rates or each in filtered]
        return Offer([self.features[at] for at in keep], self.rows, self.points[keep])


@dataclass(frozen=True, eq=False)
class Learned:
    """One output's finished network.

    Attributes:
        estimate: Its P is scaled, so the band is `√leverage + gamma`.
        fold_steps: The change in the weights when each block of time is left out.
        informative: The rows that SDED chose.
        widths: The band's mean width over the log before and after SDED.
    """

    features: tuple[Feature, ...]
    estimate: Estimate
    rails: tuple[float, float]
    fold_steps: Floats
    informative: Rows
    widths: tuple[float, float]
    error: float
    linear_error: float

    @property
    def memory(self) -> float:
        return _memory(self.features)

    def network(self, index: dict[Feature, int]) -> Network:
        net = self.estimate.net
        upper = np.linalg.qr(self.estimate.root.T, mode="r")
        return Network(
            features=tuple(index[feature] for feature in self.features),
            unit_count=net.unit_count,
            weights=_single(net.weights),
            factor=_single(upper[np.triu_indices(len(upper))]),
            gamma=self.estimate.gamma,
            rail_low=self.rails[0],
            rail_high=self.rails[1],
        )


def learn_output(
    survey: Survey,
    output: int,
    offer: Offer,
    most_parameters: int,
    rng: np.random.Generator,
    start: tuple[Net, tuple[Feature, ...]] | None = None,
) -> Learned:
    """`start` is an earlier network to grow from, already in this survey's scaling."""
    y = survey.scaled[survey.input_count + output, offer.rows]
    read = np.flatnonzero(~np.isnan(y))
    offered = Examples(offer.points, y, survey.fold[offer.rows], survey.rails(output)).take(read)
    bank = Bank(offer.features, offered, span=survey.usual_stretch)
    most_parameters = min(most_parameters, len(offered) // _ROWS_PER_PARAMETER)
    linear = grow(constant(bank), bank, most_parameters, rng, most_units=0)
    straight = bank.picked(linear.picks)
    bank = replace(bank, looks=independent_looks(straight.errors(linear.net.predict(straight.x))))
    linear = trained(linear.net, linear.picks, bank)
    origins = [linear]
    if start:
        origins.append(trained(start[0], tuple(map(offer.features.index, start[1])), bank))
    grown = min(
        (grow(origin, bank, most_parameters, rng) for origin in origins), key=lambda s: s.merit
    )
    while (pair := paired(grown, bank, most_parameters)).merit < grown.merit - _PLAIN_GAIN:
        grown = grow(pair, bank, most_parameters, rng)
    # Short logs are quick to train on and rough to search, so they get more tries.
    for _ in range(int(np.clip(GROWTH_ROWS // len(offered), 1, 3))):
        tries = [leap(grown, bank, most_parameters, rng) for _ in range(3)]
        best = min(tries, key=lambda each: each.error)
        if best.error < 0.97 * grown.error:
            grown = min(grown, grow(best, bank, most_parameters, rng), key=lambda s: s.merit)
    features = tuple(offer.features[pick] for pick in grown.picks)

    rows = survey.share_out(survey.good_rows(output, 2 * _memory(features)), POOL_ROWS)
    examples = survey.examples(output, features, rows)
    first = survey.share_out(rows, min(TRAINING_ROWS, int(0.85 * len(rows))))
    kept = np.flatnonzero(np.isin(rows, first))
    net = train(grown.net, examples.take(kept), steps=60, tolerance=3e-4)
    net = _with_room_to_bend(net, features, most_parameters)
    errors = examples.errors(net.predict(examples.x))
    step = resolution(examples.y)
    before = estimate_of(net, examples.take(kept), _noise_bound(errors, step))

    # MNQOA believes every reading, so it is offered none that looks like an outlier.
    pool = np.setdiff1d(np.flatnonzero(np.abs(errors) < 2 * before.gamma), kept)
    after, taken = take_best_rows(before, examples, kept, pool, SDED_POINTS)

    used = examples.take(np.union1d(kept, taken))
    steps = fold_steps(linearise(after.net, used), used.fold, after.net.weights)
    held_out = held_out_errors(after.net, steps, examples)
    gamma = _noise_bound(held_out, step)
    scale = _scale_of_p(after, steps, used, gamma)
    widths = [2 * (gamma + scale * np.sqrt(e.leverage(examples.x)).mean()) for e in (before, after)]
    return Learned(
        features=features,
        estimate=replace(after, root=after.root * scale, gamma=gamma),
        rails=examples.rails,
        fold_steps=steps,
        informative=rows[taken],
        widths=(float(widths[0]), float(widths[1])),
        error=typical_error(held_out),
        linear_error=linear.error * typical_error(held_out) / grown.error,
    )


def _with_room_to_bend(net: Net, features: tuple[Feature, ...], most_parameters: int) -> Net:
    """Give a straight line an idle, gently curved unit along each of its first inputs.

    A narrow log shows no bend, but cannot rule one out. With these in P the band opens away from
    the data, where a line's own P would stay narrow and wrong.
    """
    firsts = list(
        {feature.input: at for at, feature in reversed(list(enumerate(features)))}.values()
    )
    count = min(len(firsts), 2, (most_parameters - len(net.weights)) // (net.width + 1))
    if net.unit_count or count < 1:
        return net
    units = np.zeros((count, net.width))
    units[np.arange(count), firsts[-count:]], units[:, -1] = 0.2, 0.5
    return Net.of(np.vstack([net.layer, units]), np.zeros(count))


def _memory(features: tuple[Feature, ...]) -> float:
    """The longest lag among the features, in samples."""
    return max((feature.lag for feature in features), default=0.0)


def _noise_bound(errors: Floats, step: float) -> float:
    """γ: three standard deviations, or more where the tails are heavy, but not for outliers."""
    typical = typical_error(errors) / 0.98  # what capping the worst takes from a Gaussian
    tail = min(float(np.quantile(np.abs(errors), 0.995)) * 3 / 2.81, 5 * typical)
    return max(3 * typical, tail, 0.75 * step, 3 * LEAST_ERROR)


def _scale_of_p(estimate: Estimate, steps: Floats, used: Examples, gamma: float) -> float:
    """γ, or more where leaving blocks out moves the prediction further than P's shape expects.

    It does so when neighbouring samples repeat each other, and so count for less than P assumes.
    """
    shifts = (steps - steps.mean(axis=0)) @ estimate.net.gradient(used.x)
    jackknife = (FOLDS - 1) * np.mean(shifts**2, axis=0)
    return max(gamma, 3 * float(np.sqrt(np.median(jackknife / estimate.leverage(used.x)))))


def _single(values: Floats) -> tuple[float, ...]:
    """As a device holds them."""
    return tuple(values.astype(np.float32).tolist())
