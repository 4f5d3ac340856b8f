"""`ape export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ape.cli.conduct import print_json, reporting_errors
from ape.cli.flags import JsonFlag, RunArgument


def export(
    run: RunArgument,
    format: Annotated[
        str | None,
        typer.Option(
            help="Print one format, and write files only with --out: "
            "edited, patch, text, messages, request, promptfoo, python, calls, candidates or "
            "examples."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder for the files; by default RUN/export.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Export the winning prompt as your edited file, a patch, text, a request and for promptfoo."""
    from ape.core.text import printable
    from ape.report import export as exports
    from ape.report.changes import beyond_the_text
    from ape.results.search import SearchResult

    with reporting_errors():
        result = SearchResult.load(run)
        text = exports.export(result, format or "text")
        paths = exports.write_exports(result, out) if out or not format else []
    if remark := beyond_the_text(result):
        typer.echo(printable(remark), err=True)
    if unapproved := sum(change.needs_approval for change in result.changes):
        typer.echo(f"{unapproved} cuts need your approval: `ape report` lists them.", err=True)
    if result.test.verdict not in ("better", "as_good"):
        typer.echo(f"This prompt has not been shown to be better. {result.test.advice}", err=True)
    if result.strategy != "direct":
        typer.echo(
            f"This prompt was scored with the strategy {printable(result.strategy)}, which your "
            "own code has to apply: the export is one plain call.",
            err=True,
        )
    if as_json:
        chosen = {"export": text} if format else {}
        print_json({**exports.describe_winner(result), **chosen, "files": paths})
        return
    if sys.stdout.isatty():
        print(printable(text))
    else:  # A file or a pipe gets the exact bytes: a line break added at the end alters a prompt.
        typer.echo(text.encode(errors="replace"), nl=False)
    for path in paths:
        typer.echo(f"Wrote {path}", err=True)
