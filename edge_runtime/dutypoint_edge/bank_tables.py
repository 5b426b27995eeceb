"""A model's fault bank as the tables of `c/dpt_bank.h`, with its work spread over a round."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ._native import lib
from .bank import FaultModel, Head, Likeness, Noise
from .model import UNBOUNDED, Model, Network

Row = dict[str, Any]

# Prior odds, in bits against. Instruments err in gain more often than in offset, and a fault that
# this machine has had is likelier than either.
_HANDICAPS = {"taught": 0.0, "pump": 2.5, "gain": 3.0, "offset": 4.25}
# A head is only near its fault, so it is not ruled out by a rival that fits a little better.
_LEEWAY = 0.3  # bits in each round
_BEND = 0.15
# Faults grow, but seldom heal: a cause whose severity must keep falling to fit is the wrong one.
# Only a fault that was taught at a single operating point may follow the duty both ways.
_FIRM, _LOOSE = 0.97, 0.25
_GAINS = (-1.0, 2.0)

# Rough instructions on a core with an FPU. They only decide which step weighs which candidate.
_STEP_BUDGET = 1500
_CHANNEL_COST, _TERM_COST = 110, 40


def bank_tables(model: Model) -> tuple[Row, dict[str, list[Any]]]:
    """The header's `bank` record, and the bank's tables."""
    bank = model.bank
    tables: dict[str, list[Any]] = {"heads": [], "terms": [], "coefficients": []}
    candidates = list(_derived(model))
    derived = {candidate["cause"]: candidate for candidate in candidates}
    for cause, fault in enumerate(bank.faults, start=len(model.causes) - len(bank.faults)):
        candidates += _add_fault(fault, cause, tables)
        candidates += (
            _taken_over(derived[like.cause], like, fault, cause) for like in fault.likenesses
        )
    steps = _schedule(model, candidates)
    noises = bank.noises or [Noise(each.gamma / 6, each.gamma / 1.5) for each in model.networks]
    record = {
        "candidate_count": len(candidates),
        "cause_count": len(model.causes),
        "head_count": len(tables["heads"]),
        "term_count": len(tables["terms"]),
        "coefficient_count": len(tables["coefficients"]),
        "round_steps": steps,
        "keep": max(1 - steps / bank.window, 0.0),
        "temper": min(steps / bank.memory, 1.0),
    }
    for candidate in candidates:
        del candidate["work"]
    return record, {"noises": list(map(asdict, noises)), "candidates": candidates, **tables}


def _derived(model: Model) -> Iterator[Row]:
    """The gain and offset of each output, and of each input that some network reads."""
    for index, signal in enumerate(model.signals[: len(model.inputs) + len(model.outputs)]):
        readers = [net for net in model.networks if index in map(model.input_of, net.features)]
        is_input = index < len(model.inputs)
        if is_input and not readers:
            continue
        # An input that is off by more than its whole reading is beyond the network.
        furthest = 1 + abs(signal.centre) / signal.scale if is_input else UNBOUNDED
        shared = {
            "index": index,
            "firmness": _FIRM,
            "size_base": 0.0,
            "work": _CHANNEL_COST * len(model.outputs) + sum(map(_prediction_cost, readers)),
        }
        for cause, (name, kind, (least, most), scale) in enumerate(
            [
                ("gain", lib.DPT_KIND_GAIN, _GAINS, 1.0),
                ("offset", lib.DPT_KIND_OFFSET, (-furthest, furthest), signal.scale),
            ],
            start=2 * index,
        ):
            own = {"kind": kind, "cause": cause, "least": least, "most": most, "size_scale": scale}
            yield {**shared, **own, "handicap": _bits(_HANDICAPS[name])}


def _taken_over(derived: Row, like: Likeness, fault: FaultModel, cause: int) -> Row:
    """A derived candidate under a taught fault's name, for one sign and in that fault's sizes."""
    severest = max((head.size for head in fault.heads), key=abs)
    return derived | {
        "cause": cause,
        "least" if like.size > 0 else "most": 0.0,
        "size_scale": derived["size_scale"] * severest / like.size,
        "handicap": _bits(_HANDICAPS["taught"]),
    }


def _add_fault(fault: FaultModel, cause: int, tables: dict[str, list[Any]]) -> Iterator[Row]:
    """Put the fault in the tables, and yield a candidate for the way up to each of its heads."""
    terms_at, milder_at, milder_size = len(tables["terms"]), lib.DPT_NO_HEAD, 0.0
    tables["terms"] += [{"first": asdict(a), "second": asdict(b)} for a, b in fault.terms]
    for rank, head in enumerate(fault.heads, start=1):
        if fault.apart:
            milder_at, milder_size = lib.DPT_NO_HEAD, 0.0
        yield {
            "kind": lib.DPT_KIND_HEAD,
            "cause": cause,
            "index": len(tables["heads"]),
            "least": fault.severities[0] if rank == 1 else 0.0,
            "most": fault.severities[1] if fault.apart or rank == len(fault.heads) else 1.0,
            "firmness": _LOOSE if fault.apart else _FIRM,
            "size_base": milder_size,
            "size_scale": head.size - milder_size,
            "handicap": _bits(_HANDICAPS["taught" if fault.taught else "pump"]),
            "work": _CHANNEL_COST * (len(fault.signs) + 1)
            + len(fault.terms) * (_TERM_COST + 8 * len(fault.signs)),
        }
        tables["heads"].append(
            {
                "terms_at": terms_at,
                "term_count": len(fault.terms),
                "coefficients_at": len(tables["coefficients"]),
                "milder_at": milder_at,
                "always_far": head.always_far,
                "never_far": head.never_far,
                "leeway": _bits(_LEEWAY if fault.taught else _LEEWAY / 6),
                "misfit": head.misfit,
                "bend": _BEND if len(fault.heads) > 1 and not fault.apart else 0.0,
                "only_high": sum(1 << o for o, sign in enumerate(fault.signs) if sign == "+"),
                "only_low": sum(1 << o for o, sign in enumerate(fault.signs) if sign == "-"),
            }
        )
        milder_at, milder_size = len(tables["coefficients"]), head.size
        tables["coefficients"] += _coefficients(head)


def _coefficients(head: Head) -> list[float]:
    rows = zip(head.coefficients, head.spreads, strict=True)
    outputs = [value for row, spread in rows for value in (*row, spread)]
    return [*outputs, head.roughness, head.roughness_spread]


def _bits(bits: float) -> int:
    return round(bits * int(lib.DPT_BIT))


def _prediction_cost(network: Network) -> int:
    return 30 + 3 * len(network.weights) + 15 * network.unit_count


def _schedule(model: Model, candidates: list[Row]) -> int:
    """Give each candidate its step so that the steps cost about alike. Returns their number."""
    opening = sum(map(_prediction_cost, model.networks)) + 2 * _CHANNEL_COST * len(model.outputs)
    ranking = 100 + 35 * len(candidates)
    total = opening + sum(candidate["work"] for candidate in candidates) + ranking
    budget = max(_STEP_BUDGET, opening)
    steps: int = max(lib.DPT_BLOCK, -(-total // budget))
    # Long rounds are of a prime length, so that they do not fall in step with a periodic duty.
    while steps > lib.DPT_BLOCK and any(steps % each == 0 for each in range(2, steps)):
        steps += 1
    done = opening
    for candidate in candidates:
        candidate["step"] = (done + candidate["work"] // 2) * steps // total
        done += candidate["work"]
    return steps
