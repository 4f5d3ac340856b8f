"""The entry point, which lists the commands."""

import io
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from ape.cli.bench import bench
from ape.cli.cache import cache
from ape.cli.eval import evaluate
from ape.cli.export import export
from ape.cli.init import init
from ape.cli.probe import probe
from ape.cli.report import report
from ape.cli.search import search

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"ape {version('ape-prompt-engineer')}")
        raise typer.Exit


@app.callback()
def _about(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find the best prompt for your examples, with a held-out verdict and its cost."""


app.command()(search)
app.command("eval")(evaluate)
app.command()(probe)
app.command()(bench)
app.command()(report)
app.command()(export)
app.command()(init)
app.command()(cache)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows, or an ASCII locale, cannot hold every character of a prompt.
        sys.stdout.reconfigure(errors="backslashreplace")
    app()
