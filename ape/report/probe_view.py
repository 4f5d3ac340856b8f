"""A probe's distributions, for the terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.table import Table

from ape.core.text import clip
from ape.report.costs import describe_spend
from ape.report.tables import figure_table, percent, verbatim
from ape.results.probe import ProbeResult, ProbeRow, SampledDistribution
from ape.score.distributions import Distribution

_MOST_BARS = 40
_BAR_WIDTH = 36
_KINDS = {"ends": "On the two ends", "round": "On multiples of 5", "odd": "On odd numbers"}
_DISAGREEMENT = 0.01


def print_probe(result: ProbeResult) -> None:
    console = Console(highlight=False)
    for row in result.rows:
        begun = f" [{row.prefill}]" if row.prefill else ""
        console.print(verbatim(f"{row.model}\n{clip(row.prompt, 300)}{begun}", "bold"))
        console.print(_bars(row))
        for line in _findings(row):
            console.print(verbatim(line))
        console.print()
    for note in result.notes:
        console.print(verbatim(note, "yellow"))
    spent = f"{describe_spend(result.usage)}. Saved in {result.folder}."
    console.print(verbatim(spent), soft_wrap=True)


def charted_answers(row: Distribution, limit: int) -> list[str]:
    """All answers in their own order, or of a long list the likeliest."""
    chances = row.probabilities
    kept = set(sorted(chances, key=lambda answer: -chances[answer])[:limit])
    return [answer for answer in chances if answer in kept]


def _bars(row: ProbeRow) -> Table:
    columns = {
        "Exact": row if row.method == "exact" else None,
        "Unshaped": row.unshaped,
        "Sampled": row.sampled,
    }
    shown = {title: column.probabilities for title, column in columns.items() if column}
    table = figure_table(("Answer",), list(shown))
    table.add_column(no_wrap=True, overflow="crop")
    tallest = max(row.probabilities.values()) or 1
    for answer in charted_answers(row, _MOST_BARS):
        table.add_row(
            verbatim(clip(answer, 30)),
            *(f"{chances[answer]:.2%}" for chances in shown.values()),
            "#" * round(_BAR_WIDTH * row.probabilities[answer] / tallest),
        )
    return table


def _findings(row: ProbeRow) -> Iterator[str]:
    if len(row.probabilities) > _MOST_BARS:
        yield f"Shown: the {_MOST_BARS} likeliest of {len(row.probabilities):,} answers."
    yield f"Outside the set: {max(1 - row.mass, 0):.2%}"
    if row.tv_from_uniform is not None:
        yield "Within the set:"
        likeliest = (f"{clip(a, 30)} ({percent(p)})" for a, p in row.most_likely.items())
        yield f"  Most likely: {', '.join(likeliest)}"
        yield f"  Distance from uniform: {row.tv_from_uniform:.3f}{_distance_remark(row)}"
        if row.tv_from_target is not None:
            yield f"  Distance from the target: {row.tv_from_target:.3f}"
        for kind, share in (row.integers or {}).items():
            yield f"  {_KINDS[kind]}: {percent(share.mass)} (fair: {percent(share.fair)})"
    if row.sampled:
        yield from _sampling(row.sampled)


def _distance_remark(row: ProbeRow) -> str:
    if row.unshaped and row.unshaped.tv_from_uniform is not None:
        return f" ({row.unshaped.tv_from_uniform:.3f} before temperature, top-p and top-k)"
    if row.method == "sampled" and row.sampled:
        return f" (a fair sampler would show about {row.sampled.chance_tv:.3f})"
    return ""


def _sampling(sampled: SampledDistribution) -> Iterator[str]:
    verdict = ""
    if sampled.p_value is not None:
        word = "disagree" if sampled.p_value < _DISAGREEMENT else "agree"
        verdict = f", which {word} with the exact figures (chi-square p = {sampled.p_value:.2g})"
    yield f"{sampled.n:,} samples{verdict}."
    if sampled.other_replies:
        others = (f"{clip(text, 30)!r} ({n})" for text, n in sampled.other_replies.items())
        yield f"Commonest other replies: {', '.join(others)}"
