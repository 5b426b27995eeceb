"""What a model can say of causes, as plain data for `show`, `teach` and `faults`."""

from collections.abc import Collection
from typing import Any

from dutypoint_edge.advice import all_advice
from dutypoint_edge.model import Model

from .apart import separability
from .signatures import signature_table


def summarise_causes(model: Model, only: Collection[str] | None = None) -> dict[str, Any]:
    """Every cause, or `only` these. docs/faults.md lists the keys."""
    apart, signatures, advice = separability(model, only), signature_table(model), all_advice(model)
    faults = {fault.name: fault for fault in model.bank.faults}
    causes = {}
    for cause, alarmed in apart.alarmed.items():
        name = str(cause)
        fault, named = faults.get(name), apart.confusion.T[name]
        causes[name] = {
            "source": "derived" if fault is None else "taught" if fault.taught else "pump",
            "sizes": sorted({head.size for head in fault.heads}) if fault and fault.taught else [],
            "signature": signatures.loc[name].to_dict(),
            "alarmed": float(alarmed),
            "named": named[named > 0].sort_values(ascending=False).to_dict(),
            "alike": list(apart.alike(name)),
            "check": advice[name],
        }
    return {
        "window": model.bank.window,
        "roles": model.bank.roles,
        "causes": causes,
        "distinguishability": apart.factor,
    }
