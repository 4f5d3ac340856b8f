"""The entry point, which lists the commands."""

import typer

from ape.cli.search import search

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _about() -> None:
    """Find the best prompt for your examples, with a held-out verdict and its cost."""


app.command()(search)


def main() -> None:
    app()
