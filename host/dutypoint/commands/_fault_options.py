"""The options about naming faults that several commands share."""

import click

from ._names import names

pump_option = click.option(
    "--pump",
    metavar="ROLE=SIGNAL,...",
    multiple=True,
    callback=names,
    help="Which signal is the speed, head, flow, and power or torque: speed=rpm,head=dp,flow. "
    "Causes then come in a pump's words.",
)
window_option = click.option(
    "--window", type=int, metavar="SAMPLES", help="Over which the evidence for a cause is summed."
)
