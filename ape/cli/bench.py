"""`ape bench`."""

from dataclasses import dataclass
from typing import Annotated

from typer import Argument, Option

from ape.cli import conduct
from ape.cli.flags import DryRunFlag, ModelFlag, ProposerFlag, RunFlags, with_flags


@dataclass(frozen=True, kw_only=True)
class BenchFlags(RunFlags):
    suite: Annotated[
        str | None, Argument(help="instruction-induction, bbii, cot or truthfulqa.")
    ] = None
    tasks: Annotated[list[str] | None, Option("--task", help="Run only this task. Repeatable.")] = (
        None
    )
    preset: Annotated[str | None, Option(help="quick (the default), full or paper.")] = None
    model: ModelFlag = None
    proposer: ProposerFlag = None
    dry_run: DryRunFlag = False


@with_flags
def bench(flags: BenchFlags) -> None:
    """Run one of the paper's experiments."""
    with conduct.reporting_errors():
        from ape.report.costs import describe_spend
        from ape.suites import estimating, runner, tables

        if flags.dry_run:
            conduct.show_estimate(estimating.estimate_bench(**flags.keywords()), flags.as_json)
            return
        with conduct.showing_progress() as on_event:
            result = runner.bench(on_event=on_event, **flags.keywords())
        if flags.as_json:
            conduct.print_json(result)
        else:
            closing = f"{describe_spend(result.usage)}.", f"Saved in {result.folder}."
            tables.print_table(result.title, result.table, closing)
