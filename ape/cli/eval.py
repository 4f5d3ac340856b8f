"""`ape eval`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from ape.cli import conduct
from ape.cli.flags import ModelsFlag, TaskFlags, with_flags

_STRATEGIES = "direct, cot, self_consistency:N, best_of_n:N or adaptive:N. Repeatable."


@dataclass(frozen=True, kw_only=True)
class EvalFlags(TaskFlags):
    prompts: Annotated[
        list[str] | None,
        Option("--prompt", help="A prompt. Repeatable; the others are compared with the first."),
    ] = None
    prompt_files: Annotated[
        list[Path] | None,
        Option("--prompt-file", help="A text file, or JSON or YAML messages. Repeatable."),
    ] = None
    runs: Annotated[
        list[Path] | None, Option("--run", help="A search's folder, for its winner. Repeatable.")
    ] = None
    model: ModelsFlag = None
    strategies: Annotated[list[str] | None, Option("--strategy", help=_STRATEGIES)] = None
    require: Annotated[
        str | None, Option(help="A regular expression for what a usable reply holds.")
    ] = None
    fail_under: Annotated[
        float | None, Option(help="Exit with status 1 if a row scores less (0 to 1).")
    ] = None


@with_flags
def evaluate(flags: EvalFlags) -> None:
    """Compare prompts, models, call settings and strategies."""
    with conduct.reporting_errors():
        from ape.api import evaluating
        from ape.report.comparison_files import write_charts
        from ape.report.eval_view import print_evaluation

        keywords = flags.keywords()
        if flags.prompts or flags.prompt_files:  # They take the place of all those in the config.
            keywords |= {"prompts": flags.prompts or [], "prompt_files": flags.prompt_files or []}
        with conduct.showing_progress() as on_event:
            result = evaluating.evaluate(on_event=on_event, **keywords)
        write_charts(result)
        if flags.as_json:
            conduct.print_json(result.summary())
        else:
            print_evaluation(result)
    if not result.passed:
        raise Exit(1)
