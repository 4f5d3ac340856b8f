"""An evaluation's tables, for the terminal."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table

from ape.core.text import clip
from ape.report.costs import describe_spend, format_dollars
from ape.report.tables import figure_table, percent, verbatim
from ape.results.evaluation import Evaluation, Row

_LABEL_LENGTH = 160


def print_evaluation(result: Evaluation) -> None:
    console = Console(highlight=False)
    rows = result.rows
    console.print(_scores(rows))
    cost = "dollars" if result.cost_unit == "usd" else "tokens"
    legend = f"Scores are {result.metric} in percent on {rows[0].n:,} examples, with 95% intervals."
    if len(rows) > 1:
        legend += f" * No other row beats it on both score and {cost}."
    console.print(verbatim(legend, "dim"))
    console.print(_health(rows))
    if any(row.curve for row in rows):
        console.print(_curves(rows))
    spent = describe_spend(result.usage, result.cached_calls)
    lines = [verbatim(note, "yellow") for note in result.notes]
    lines.append(verbatim(f"{spent}. Saved in {result.folder}."))
    lines += [verbatim(f"Failed: {shortfall}", "bold red") for shortfall in result.shortfalls]
    for line in lines:
        console.print(line, soft_wrap=True)


def _scores(rows: Sequence[Row]) -> Table:
    titles = ("Score", "vs row 1", "Input\ntokens", "Output\ntokens", "Calls", "Cost")
    table = figure_table(("#", "Row"), titles)
    for number, row in enumerate(rows, 1):
        usage, change = row.usage, ""
        if difference := row.difference:
            low, high = difference.ci
            change = f"{'noise ' * difference.noise}{100 * difference.gain:+.1f}"
            change += f"\n{100 * low:+.0f} to {100 * high:+.0f}"
        table.add_row(
            f"{number}{'*' if row.frontier and len(rows) > 1 else ''}",
            verbatim(" | ".join(clip(part, _LABEL_LENGTH) for part in row.label.split(" | "))),
            f"{100 * row.score:.1f}\n{100 * row.ci[0]:.0f} to {100 * row.ci[1]:.0f}",
            change,
            *(f"{count:,}" for count in (usage.input_tokens, usage.output_tokens, usage.calls)),
            "unknown" if usage.cost_usd is None else format_dollars(usage.cost_usd),
        )
    return table


def _health(rows: Sequence[Row]) -> Table:
    titles = ("Replies", "Repetition", "Cut off", "Stopped early", "Usable", "Seed gap")
    table = figure_table(("#",), titles)
    for number, row in enumerate(rows, 1):
        health = row.health
        table.add_row(
            str(number),
            f"{health.replies:,}",
            percent(health.repetition),
            f"{health.cut_off:,}",
            f"{health.stopped_early:,}",
            percent(health.usable),
            "-" if row.seed_gap is None else f"{100 * row.seed_gap:.1f}",
        )
    return table


def _curves(rows: Sequence[Row]) -> Table:
    table = figure_table(("#",), ("Samples", "Score", "pass@n", "A wrong answer dominates"))
    for number, row in enumerate(rows, 1):
        if row.curve is None:
            continue
        for point in row.curve.points:
            is_first = point is row.curve.points[0]
            table.add_row(
                str(number) if is_first else "",
                str(point.n),
                f"{100 * point.score:.1f}",
                f"{100 * point.ceiling:.1f}",
                f"{percent(row.curve.wrong_dominates)} of questions" if is_first else "",
            )
    return table
