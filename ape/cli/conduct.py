"""How every command shows its progress, its errors and its JSON."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

import typer

from ape.core.errors import ApeError, InputError
from ape.core.events import OnEvent
from ape.results.estimate import Estimate


@contextmanager
def reporting_errors() -> Iterator[None]:
    """Turn an error that APE can explain into one message and its exit status."""
    from ape.core.text import printable

    try:
        yield
    except (ApeError, OSError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
    except KeyboardInterrupt:
        print("Interrupted. Run the same command to go on from here.", file=sys.stderr)
        raise typer.Exit(130) from None


@contextmanager
def showing_progress() -> Iterator[OnEvent]:
    """Show events on stderr, with whatever a user's own metric or a library prints."""
    from ape.report.progress import ProgressDisplay

    with redirect_stdout(sys.stderr), ProgressDisplay() as display:
        yield display.show


def print_json(value: object) -> None:
    from pydantic_core import to_json

    typer.echo(to_json(value, indent=2, ensure_ascii=True, inf_nan_mode="null"))


def show_estimate(estimate: Estimate, as_json: bool) -> None:
    from ape.report.estimate_view import print_estimate

    if as_json:
        print_json({"status": "dry_run", **vars(estimate)})
    else:
        print_estimate(estimate)
