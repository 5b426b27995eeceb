"""Lists of names, as options take them."""

import csv

import click


def names(_: click.Context, __: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    """Names part at commas, unless they are in double quotes."""
    rows = csv.reader((" ".join(each.splitlines()) for each in lists), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]
