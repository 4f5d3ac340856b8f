"""`ape report`."""

from pathlib import Path
from typing import Annotated

import typer

from ape.cli.conduct import print_json, reporting_errors
from ape.cli.flags import JsonFlag, RunArgument


def report(
    run: RunArgument,
    out: Annotated[
        Path | None, typer.Option(help="A folder or an .html file; by default the run's folder.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a search's report as one HTML page."""
    from ape.report.html import write_report

    with reporting_errors():
        path = write_report(run, out)
    if as_json:
        print_json({"report": path})
    else:
        typer.echo(path)
