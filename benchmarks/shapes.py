"""Random models of a given shape, for measuring cost where the fit does not matter."""

import numpy as np

from dutypoint_edge.model import Filter, Limits, Model, Network, Region, Signal


def random_model(
    inputs: int = 2, outputs: int = 1, units: int = 8, filters: int = 0, seed: int = 0
) -> Model:
    """Inputs `u0`, `u1`, ... know 0 to 20. Outputs `y0`, `y1`, ... have a noise bound of 0.2."""
    rng = np.random.default_rng(seed)
    width = inputs + filters + 1
    count = (units + 1) * width + units

    def network() -> Network:
        weights = rng.normal(0, width**-0.5, count)
        weights[count - units :] *= 0.5
        return Network(
            features=tuple(range(inputs + filters)),
            unit_count=units,
            weights=tuple(weights.tolist()),
            factor=tuple(rng.normal(0, 0.01 / count, count * (count + 1) // 2).tolist()),
            gamma=0.02,
        )

    names = [f"u{i}" for i in range(inputs)] + [f"y{o}" for o in range(outputs)]
    limits = Limits(0.03, (0.02, 0.01, 0.008), 0.01, 0.006, reach=(1.0,) * inputs)
    return Model(
        signals=tuple(Signal(name, 10.0, 10.0, valid_low=-400, valid_high=400) for name in names),
        regions=(Region(-1.0, 1.0, -2.0, 2.0),) * inputs,
        filters=tuple(Filter(k, k % inputs, 0.3) for k in range(filters)),
        networks=tuple(network() for _ in range(outputs)),
        limits=(limits,) * outputs,
        period=1.0,
    )
