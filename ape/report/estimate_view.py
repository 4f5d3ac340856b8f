"""A dry run's estimate, for the terminal."""

from rich.console import Console

from ape.report.costs import format_dollars
from ape.report.tables import figure_table, verbatim
from ape.results.estimate import Estimate


def print_estimate(estimate: Estimate) -> None:
    console = Console(highlight=False)
    for note in estimate.notes:
        console.print(verbatim(note), soft_wrap=True)
    table = figure_table(["Part"], ["Calls", "Input tokens", "Output tokens", "Cost"])
    totals = {"likely total": estimate.usage, "low": estimate.low, "high": estimate.high}
    for part, usage in (estimate.parts | totals).items():
        counts = (f"{n:,}" for n in (usage.calls, usage.input_tokens, usage.output_tokens))
        table.add_row(part, *counts, format_dollars(usage.cost_usd))
    console.print(table)
    if (saved := estimate.usage.saved_usd) > 0:
        console.print(f"Prompt caching is likely to save {format_dollars(saved)}, as counted here.")
    console.print("An estimate, without reasoning tokens: no model was called.")
