"""A search's result and its estimate, for the terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ape.core.replies import Usage
from ape.core.requests import as_text
from ape.core.text import clip, printable
from ape.report.placeholders import open_winner
from ape.report.wording import verdict_remarks
from ape.results.findings import Findings, HeldOutTest

_LEADERS = 5
_COLOURS = {"better": "green", "no_clear_difference": "yellow", "worse": "red"}


def plain(text: str, style: str = "") -> Text:
    """Text that is shown as it is: neither markup nor escape codes take effect."""
    return Text(printable(text), style=style)


def format_dollars(cost: float | None) -> str:
    if cost is None:
        return "price unknown"
    return f"${cost:.2f}" if cost >= 1 or not cost else f"${cost:.{4 if cost >= 0.001 else 6}f}"


def format_usage(usage: Usage) -> str:
    return (
        f"{usage.calls:,} calls, {usage.input_tokens:,} input and {usage.output_tokens:,} output "
        f"tokens, {format_dollars(usage.cost_usd)}"
    )


def print_findings(findings: Findings, folder: Path | None) -> None:
    console = Console(highlight=False)
    numbers = [Column(title, justify="right") for title in ("Score", "n", "Demos")]
    table = Table(*numbers, "Origin", "Instruction", box=box.SIMPLE_HEAD, pad_edge=False)
    for leader in findings.candidates[:_LEADERS]:
        figures = f"{leader.score:.3f}", str(leader.n), str(len(leader.demos))
        table.add_row(*figures, plain(leader.origin), plain(clip(leader.instruction, 200)))
    console.print(table)

    test = findings.test
    cached = f"; {findings.cached_calls:,} more from the cache" if findings.cached_calls else ""
    lines = [
        plain("Best prompt", "bold"),
        plain(as_text(open_winner(findings).write()) + "\n"),
        plain(f"Verdict: {test.verdict.replace('_', ' ')}", f"bold {_COLOURS[test.verdict]}"),
        plain(f"{_figures(test)}{test.advice}"),
        *map(plain, verdict_remarks(findings)),
        plain(f"Spent {format_usage(findings.usage)}{cached}; {findings.seconds:.0f} s."),
    ]
    if folder:
        lines.append(plain(f"Saved in {folder}, for `ape report` and `ape export`."))
    for line in lines:
        # Unwrapped, so that the prompt can be copied as it is.
        console.print(line, soft_wrap=True)


def print_estimate(rows: Mapping[str, Usage], notes: Sequence[str]) -> None:
    console = Console(highlight=False)
    for note in notes:
        console.print(plain(note), soft_wrap=True)
    titles = ("Calls", "Input tokens", "Output tokens", "Cost")
    table = Table("Part", *(Column(t, justify="right") for t in titles), box=box.SIMPLE_HEAD)
    for part, usage in rows.items():
        counts = (f"{n:,}" for n in (usage.calls, usage.input_tokens, usage.output_tokens))
        table.add_row(part, *counts, format_dollars(usage.cost_usd))
    console.print(table)
    console.print("An estimate, without reasoning tokens: no model was called.")


def _figures(test: HeldOutTest) -> str:
    if not test.n:
        return ""
    return (
        f"On {test.n} held-out examples it scores {test.score:.3f} against the baseline's "
        f"{test.baseline_score:.3f}: a gain of {test.gain:+.3f} "
        f"({100 * test.level:.4g}% interval {test.ci[0]:+.3f} to {test.ci[1]:+.3f}).\n"
    )
