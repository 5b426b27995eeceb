"""`dutypoint show`."""

import json
from pathlib import Path

import click


@click.command()
@click.argument("model_path", metavar="M.dpt", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
def command(model_path: Path, as_json: bool) -> None:
    """Tell a model's signals, accuracy and smallest visible faults."""
    from dutypoint_edge.model_file import load_model

    from ..summary import summarise
    from ._summary_text import print_summary

    summary = summarise(load_model(model_path))
    if as_json:
        click.echo(json.dumps(summary, indent=2))
    else:
        print_summary(summary)
