"""The flag that `check` and `fit` share."""

from pathlib import Path

import click

report_option = click.option(
    "--report",
    metavar="R.html",
    type=click.Path(path_type=Path),
    help="Write a page with signals, events and causes. It needs no network.",
)
