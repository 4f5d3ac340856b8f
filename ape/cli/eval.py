"""`ape eval`."""

from pathlib import Path
from typing import Annotated

import typer

from ape.cli import common


def evaluate(
    data: Annotated[Path | None, typer.Argument(help="A file of examples.")] = None,
    prompt: Annotated[
        list[str] | None,
        typer.Option(help="A prompt. Repeatable; the others are compared with the first."),
    ] = None,
    prompt_file: Annotated[
        list[Path] | None,
        typer.Option(help="A prompt as a text file, or JSON or YAML messages. Repeatable."),
    ] = None,
    run: Annotated[
        list[Path] | None, typer.Option(help="A search's folder, for its winner. Repeatable.")
    ] = None,
    config: common.ConfigFlag = None,
    model: common.ModelsFlag = None,
    strategy: Annotated[
        list[str] | None,
        typer.Option(
            help="direct, cot, self_consistency:N, best_of_n:N or adaptive:N. Repeatable."
        ),
    ] = None,
    input: common.InputFlag = None,
    output: common.OutputFlag = None,
    metric: common.MetricFlag = None,
    rubric: common.RubricFlag = None,
    program: common.ProgramFlag = None,
    require: Annotated[
        str | None, typer.Option(help="A regular expression for what a usable reply holds.")
    ] = None,
    fail_under: Annotated[
        float | None, typer.Option(help="Exit with status 1 if a row scores less (0 to 1).")
    ] = None,
    budget_usd: common.BudgetUsdFlag = None,
    budget_calls: common.BudgetCallsFlag = None,
    budget_tokens: common.BudgetTokensFlag = None,
    seed: common.SeedFlag = None,
    out: common.OutFlag = None,
    assignments: common.SetFlag = None,
    no_cache: common.NoCacheFlag = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Compare prompts, models, call settings and strategies."""
    with common.reporting_errors():
        from ape.api import evaluating
        from ape.report.comparison_files import write_charts
        from ape.report.eval_view import print_evaluation

        settings = common.gather_settings(
            assignments,
            no_cache=no_cache,
            budget=(budget_usd, budget_calls, budget_tokens),
            data=data,
            # Prompts in flags, of either kind, take the place of all those in the config.
            prompts=prompt or (prompt_file and []),
            prompt_files=prompt_file or (prompt and []),
            runs=run,
            model=model,
            strategies=strategy,
            input=input,
            output=output,
            metric=metric,
            rubric=rubric,
            program=program,
            require=require,
            fail_under=fail_under,
            seed=seed,
            out=out,
        )
        with common.showing_progress() as on_event:
            result = evaluating.evaluate(config=config, on_event=on_event, **settings)
        write_charts(result)
        if as_json:
            common.print_json(result.summary())
        else:
            print_evaluation(result)
    if not result.passed:
        raise typer.Exit(1)
