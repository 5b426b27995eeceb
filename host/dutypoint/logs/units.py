"""No unit is converted, so a signal must come in the unit in which it was learned."""

from collections.abc import Iterable

from dutypoint_edge.errors import InputError

from .log import Log
from .names import folded

# Units that surely differ, each in its usual spellings. Any other may be a spelling of anything.
_UNITS = (
    "pa,hpa mbar,kpa,mpa,bar barg bara,psi psig psia,"
    "m3/h m3h m3/hr,m3/s,l/s lps,l/min lpm,l/h,gpm,t/h tph,kg/h,kg/s,"
    "w,kw,a amp amps,ma,v volt volts,kv,rpm 1/min,hz 1/s,rad/s,% pct percent,"
    "°c c degc,°f f degf,k,mm,cm,m,ft,mm/s,in/s"
)
_MEANING = {spelling: unit for unit in _UNITS.split(",") for spelling in unit.split()}


def in_units(log: Log, units: Iterable[str], whose: str = "the model") -> Log:
    """Return the log, unless it states another unit than `units` for one of its signals."""
    for name, wanted in zip(log.signals.columns, units, strict=True):
        own = log.units.get(name, "")
        if len({_MEANING.get(folded(unit)) for unit in (own, wanted)} - {None}) > 1:
            raise InputError(
                f"{log.name} has {name} in {own}, but {whose} has it in {wanted}. "
                f"Export it in {wanted}."
            )
    return log
