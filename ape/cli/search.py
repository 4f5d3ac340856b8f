"""`ape search`."""

from pathlib import Path
from typing import Annotated

import typer

from ape.cli import common


def search(
    data: Annotated[Path | None, typer.Argument(help="A file of examples.")] = None,
    config: common.ConfigFlag = None,
    model: common.ModelFlag = None,
    proposer: Annotated[
        str | None, typer.Option(help="The model that writes instructions, if another.")
    ] = None,
    prompt: Annotated[
        str | None, typer.Option(help="Your prompt today: the baseline, and what APE edits.")
    ] = None,
    prompt_file: Annotated[
        Path | None, typer.Option(help="Your prompt as a text file, or JSON or YAML messages.")
    ] = None,
    shorten: Annotated[
        bool, typer.Option("--shorten", help="Find the cheapest prompt that is as good as yours.")
    ] = False,
    must_pass: Annotated[
        Path | None, typer.Option(help="A file of examples that no edit may break.")
    ] = None,
    description: Annotated[str | None, typer.Option(help="What the task is.")] = None,
    test: Annotated[Path | None, typer.Option(help="Your own file of held-out examples.")] = None,
    input: common.InputFlag = None,
    output: common.OutputFlag = None,
    metric: common.MetricFlag = None,
    rubric: common.RubricFlag = None,
    program: common.ProgramFlag = None,
    objective: Annotated[
        str | None,
        typer.Option(help="mean, macro_f1, balanced_accuracy, recall:LABEL or module:function."),
    ] = None,
    budget_usd: common.BudgetUsdFlag = None,
    budget_calls: common.BudgetCallsFlag = None,
    budget_tokens: common.BudgetTokensFlag = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate the cost, and call no model.")
    ] = False,
    seed: common.SeedFlag = None,
    out: common.OutFlag = None,
    assignments: common.SetFlag = None,
    no_cache: common.NoCacheFlag = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Find the best prompt for a file of examples."""
    with common.reporting_errors():
        from ape.api import estimating, searching
        from ape.report import terminal

        settings = common.gather_settings(
            assignments,
            no_cache=no_cache,
            budget=(budget_usd, budget_calls, budget_tokens),
            data=data,
            model=model,
            proposer=proposer,
            prompt=prompt,
            prompt_file=prompt_file,
            shorten=shorten or None,
            must_pass=must_pass,
            description=description,
            test=test,
            input=input,
            output=output,
            metric=metric,
            rubric=rubric,
            program=program,
            objective=objective,
            seed=seed,
            out=out,
        )
        if dry_run:
            estimate = estimating.estimate(config=config, **settings)
            if as_json:
                common.print_json({"status": "dry_run", **vars(estimate)})
            else:
                totals = {
                    "likely total": estimate.usage,
                    "low": estimate.low,
                    "high": estimate.high,
                }
                terminal.print_estimate(estimate.parts | totals, estimate.notes)
            return
        with common.showing_progress() as on_event:
            result = searching.search(config=config, on_event=on_event, **settings)
        if as_json:
            common.print_json(result)
        else:
            terminal.print_findings(result, result.folder)
