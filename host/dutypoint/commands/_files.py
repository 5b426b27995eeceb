"""The type of an argument that names a file."""

from pathlib import Path

import click

FILE = click.Path(path_type=Path)
