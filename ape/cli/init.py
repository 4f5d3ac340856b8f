"""`ape init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ape.cli.conduct import print_json, reporting_errors
from ape.cli.flags import JsonFlag, ModelFlag


def init(
    model: ModelFlag = None,
    out: Annotated[Path, typer.Option(help="The folder to write into.")] = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Write a starter config and sample data."""
    from ape.api.starter import CONFIG_NAME, init

    with reporting_errors():
        paths = init(out, model=model)
    command = shlex.join(["ape", "search", "--config", str(out / CONFIG_NAME)])
    if as_json:
        print_json({"files": paths, "command": command})
        return
    typer.echo(f"Wrote {', '.join(map(str, paths))}.")
    typer.echo(f"Check the model in {CONFIG_NAME}, then run:\n\n  {command}")
