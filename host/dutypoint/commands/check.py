"""`dutypoint check`."""

from pathlib import Path

import click

from dutypoint_edge.files import check_outputs

from ..logs.options import ReadOptions
from ._log_options import log_options
from ._terminal import progress

_FILE = click.Path(path_type=Path)


@click.command()
@click.argument("model_path", metavar="M.dpt", type=_FILE)
@click.argument("log", type=_FILE)
@click.option("-o", "--out", type=_FILE, help="Write each row's verdict to this CSV file.")
@log_options
def command(model_path: Path, log: Path, out: Path | None, options: ReadOptions) -> None:
    """Judge a log with a model."""
    check_outputs([out], [model_path, log])
    with progress(f"Judging {log}"):
        from dutypoint_edge.model_file import load_model

        from ..checking import check
        from ..logs import write_table

        verdicts = check(load_model(model_path), log, options=options)
        if out:
            write_table(verdicts, out)
    click.echo(verdicts["status"].value_counts().to_string())
