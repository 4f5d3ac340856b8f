"""The flags and the conduct that commands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from ape.core.errors import ApeError, InputError
from ape.core.events import OnEvent

_MODELS = "openai:NAME, anthropic:NAME, gemini:NAME, azure:DEPLOYMENT or hf:NAME_OR_FOLDER."

RunArgument = Annotated[Path, typer.Argument(help="The folder of a finished search.")]
ConfigFlag = Annotated[Path | None, typer.Option("--config", help="A YAML file of settings.")]
ModelFlag = Annotated[str | None, typer.Option("--model", help=_MODELS)]
ModelsFlag = Annotated[list[str] | None, typer.Option("--model", help=f"{_MODELS} Repeatable.")]
MetricFlag = Annotated[
    str | None,
    typer.Option(
        "--metric",
        help="exact_match, f1, edits, set, contains, number, choice, json, strict_json, "
        "tool_call, judge, or module:function.",
    ),
]
RubricFlag = Annotated[
    str | None, typer.Option("--rubric", help="What makes a reply good, for a judge to grade by.")
]
ProgramFlag = Annotated[
    str | None, typer.Option("--program", help="module:function, which calls your named prompts.")
]
InputFlag = Annotated[
    list[str] | None, typer.Option("--input", help="A column that holds the input. Repeatable.")
]
OutputFlag = Annotated[str | None, typer.Option("--output", help="The column of answers.")]
SeedFlag = Annotated[int | None, typer.Option("--seed", help="Fixes every random choice.")]
OutFlag = Annotated[Path | None, typer.Option("--out", help="The run's folder.")]
SetFlag = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any other setting. Repeatable."),
]
NoCacheFlag = Annotated[bool, typer.Option("--no-cache", help="Leave the shared cache alone.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
BudgetUsdFlag = Annotated[float | None, typer.Option("--budget-usd", help="A hard cap in dollars.")]
BudgetCallsFlag = Annotated[int | None, typer.Option("--budget-calls", help="A hard cap on calls.")]
BudgetTokensFlag = Annotated[
    int | None, typer.Option("--budget-tokens", help="A hard cap on input plus output tokens.")
]


def gather_settings(
    assignments: list[str] | None,
    *,
    no_cache: bool = False,
    budget: tuple[float | None, int | None, int | None] = (None, None, None),
    **flags: Any,
) -> dict[str, Any]:
    """The keywords for the library: the flags that were given, over the `--set` values."""
    from ape.config.loading import parse_assignments

    try:
        " ".join(sys.argv).encode()
    except UnicodeEncodeError:
        raise InputError("An argument is not valid text here. Use a UTF-8 locale.") from None
    flags |= dict(zip(("budget.usd", "budget.calls", "budget.tokens"), budget, strict=True))
    flags["cache"] = False if no_cache else None
    given = {key: value for key, value in flags.items() if value is not None}
    return parse_assignments(assignments or ()) | given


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
