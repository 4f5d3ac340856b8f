"""`ape bench`."""

from typing import Annotated

import typer

from ape.cli import common


def bench(
    suite: Annotated[
        str | None, typer.Argument(help="instruction-induction, bbii, cot or truthfulqa.")
    ] = None,
    config: common.ConfigFlag = None,
    task: Annotated[list[str] | None, typer.Option(help="Run only this task. Repeatable.")] = None,
    preset: Annotated[str | None, typer.Option(help="quick (the default), full or paper.")] = None,
    model: common.ModelFlag = None,
    proposer: Annotated[
        str | None, typer.Option(help="The model that writes instructions, if another.")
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
    """Run one of the paper's experiments."""
    with common.reporting_errors():
        from ape.report.terminal import format_usage
        from ape.suites import runner, tables

        settings = common.gather_settings(
            assignments,
            no_cache=no_cache,
            budget=(budget_usd, budget_calls, budget_tokens),
            suite=suite,
            tasks=task,
            preset=preset,
            model=model,
            proposer=proposer,
            seed=seed,
            out=out,
        )
        with common.showing_progress() as on_event:
            result = runner.bench(config=config, on_event=on_event, **settings)
        if as_json:
            common.print_json(result)
        else:
            closing = f"Spent {format_usage(result.usage)}.", f"Saved in {result.folder}."
            tables.print_table(result.title, result.table, closing)
