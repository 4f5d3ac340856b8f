"""`ape probe`."""

from typing import Annotated

import typer

from ape.cli import common


def probe(
    prompt: Annotated[list[str] | None, typer.Option(help="The question. Repeatable.")] = None,
    answers: Annotated[
        str | None, typer.Option(help="A range such as 1..30, or a list such as heads,tails.")
    ] = None,
    config: common.ConfigFlag = None,
    model: common.ModelsFlag = None,
    prefill: Annotated[str | None, typer.Option(help="Begins the reply.")] = None,
    temperature: Annotated[float | None, typer.Option(help="Applied to every token.")] = None,
    top_p: Annotated[float | None, typer.Option(help="Applied after the temperature.")] = None,
    top_k: Annotated[int | None, typer.Option(help="Applied after the temperature.")] = None,
    target: Annotated[
        str | None, typer.Option(help="The weights that the answers should have, such as 7,3.")
    ] = None,
    samples: Annotated[int | None, typer.Option(help="Also draw this many replies.")] = None,
    budget_usd: common.BudgetUsdFlag = None,
    budget_calls: common.BudgetCallsFlag = None,
    budget_tokens: common.BudgetTokensFlag = None,
    seed: common.SeedFlag = None,
    out: common.OutFlag = None,
    assignments: common.SetFlag = None,
    no_cache: common.NoCacheFlag = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Show the probability of each answer in a set."""
    with common.reporting_errors():
        from ape.api import probing
        from ape.report.comparison_files import write_charts
        from ape.report.probe_view import print_probe

        settings = common.gather_settings(
            assignments,
            no_cache=no_cache,
            budget=(budget_usd, budget_calls, budget_tokens),
            prompts=prompt,
            answers=answers,
            model=model,
            prefill=prefill,
            temperature=temperature,
            top_p=top_p,
            top_k=top_k,
            target=target,
            samples=samples,
            seed=seed,
            out=out,
        )
        with common.showing_progress() as on_event:
            result = probing.probe(config=config, on_event=on_event, **settings)
        write_charts(result)
        if as_json:
            common.print_json(result)
        else:
            print_probe(result)
