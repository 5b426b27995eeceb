"""From a model and a further recording to a better model, unless the recording shows wear."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dutypoint_edge.errors import InputError
from dutypoint_edge.model import Model, Region

from ..learning.arrays import Floats
from ..learning.learn import Brief, Progress, learn
from ..learning.levenberg import typical_error
from ..learning.recording import Recording
from .bands import band, expected, logged_features, scaled, valid_readings
from .baselines import BASELINES, Baseline, Comparison, baselines_of, compare, packed
from .site import Site

_TRIES = 3
_NO_WORSE = 1.05


def vetted(
    baselines: list[Baseline], recording: Recording, name: str, place: Callable[[int], str]
) -> tuple[Recording, list[str]]:
    """The recording without its passing events, and notes. Lasting disagreement is refused.

    `name` is what messages call the recording, and `place` says where in it a sample is.
    """
    model, values = baselines[-1].model, recording.values.copy()
    checked, blanked = set(), np.zeros(len(recording), bool)
    for age, baseline in enumerate(reversed(baselines)):
        for each in compare(baseline, recording):
            if each.lasting:
                raise InputError(_refusal(model, each, name, place, forerunner=age > 0))
            values[each.against, len(model.inputs) + each.output] = np.nan
            blanked[each.against] = True
            checked |= {each.output} if len(each.sure) else set()
    notes = []
    if blanked.any():
        notes.append(
            f"Left out {blanked.sum():,} samples of {name} that briefly disagree with the model, "
            f"the first at {place(int(blanked.argmax()))}."
        )
    if unchecked := [each for index, each in enumerate(model.outputs) if index not in checked]:
        notes.append(
            f"Wear could not be ruled out in {', '.join(unchecked)}: no part of {name} lies where "
            "the model was already sure. Include some ordinary running in a test."
        )
    return replace(recording, values=values), notes


def _refusal(
    model: Model, found: Comparison, name: str, place: Callable[[int], str], forerunner: bool
) -> str:
    signal = model.signals[len(model.inputs) + found.output]
    which = "the model as it was before an earlier refine" if forerunner else "the healthy model"
    return (
        f"{name} contradicts {which}: {signal.name} is {abs(found.error):.3g}"
        f"{f' {signal.unit}'.rstrip()} too {'high' if found.error > 0 else 'low'} in "
        f"{len(found.against):,} of the {len(found.sure):,} samples of which it is sure, the first "
        f"at {place(int(found.against[0]))}.\nLook for wear or a sensor fault. If the machine is "
        "healthy as it is now, as after an overhaul, run `fit` for a new baseline."
    )


def relearned(
    site: Site,
    new: Recording,
    region: Callable[[Model], Floats],
    notes: list[str],
    progress: Progress,
    start: Model | None = None,
) -> Model:
    """Learn from the kept log and `new` together, growing from the networks of `start`.

    `region` gives a model's features at the points over which band widths are compared.
    """
    model, brief = site.model, Brief.of(site.model)
    recording = Recording.join([site.seen.recording, new])
    errors = _errors(site, model, recording)
    for attempt in range(_TRIES):
        better = learn(
            recording, replace(brief, seed=brief.seed + attempt), progress, start or model
        )
        if (_errors(site, better, recording) <= _NO_WORSE * errors).all():
            break
    else:
        better = model
        notes = [*notes, "The new data gave no better model, so this one is unchanged."]

    outputs = {
        name: {**better.facts["outputs"][name], **_widths(model, better, output, region)}
        for output, name in enumerate(model.outputs)
    }
    facts = {**better.facts, "brief": model.facts["brief"], "outputs": outputs, "notes": notes}
    attachments = {**model.attachments, **better.attachments, BASELINES: packed(baselines_of(site))}
    regions = tuple(_region(model, better, index) for index in range(len(model.inputs)))
    return replace(better, regions=regions, facts=facts, attachments=attachments)


def _widths(
    old: Model, new: Model, output: int, region: Callable[[Model], Floats]
) -> dict[str, float]:
    """The paper's mean uncertainty interval, before and after.

    Far from its data a small network's band is narrow and wrong. Where the old band missed what is
    now known, it counts as wide as it would have had to be.
    """
    (was, old_half), (now, new_half) = (band(each, output, region(each)) for each in (old, new))
    noise = old.networks[output].gamma * old.signals[len(old.inputs) + output].scale
    before = np.maximum(old_half, np.abs(was - now) + noise)
    return {"width_before": 2 * float(before.mean()), "width_after": 2 * float(new_half.mean())}


def _errors(site: Site, model: Model, recording: Recording) -> Floats:
    """Each output's typical error in its own units, with each log counting alike."""
    count = len(model.inputs)
    readings = scaled(model.signals, valid_readings(model.signals, recording))
    features, usable = logged_features(model, recording), site.is_read(recording)
    found = []
    for output, signal in enumerate(model.signals[count:][: len(model.outputs)]):
        errors = readings[count + output] - expected(model, output, features)
        good = usable & ~np.isnan(errors)
        parts = [
            errors[good & (recording.part == part)] for part in np.unique(recording.part[good])
        ]
        found.append(signal.scale * np.sqrt(np.mean([typical_error(each) ** 2 for each in parts])))
    return np.array(found)


def _region(old: Model, new: Model, index: int) -> Region:
    """A lag is a matter of time, not of size. An input that the outputs followed across its old
    range without one may cross its new range as quickly, though the test moved it slowly."""
    before, after = old.regions[index], new.regions[index]
    lagged = any(each.input == index for each in old.filters + new.filters)
    if lagged or not any(index in network.features for network in old.networks):
        return after
    reach = max(before.move_high, after.move_high)
    return Region(after.low, after.high, -reach, reach)
