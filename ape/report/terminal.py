"""A search's result and its estimate, for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ape.core.replies import Usage
from ape.core.requests import as_text
from ape.core.text import clip, printable
from ape.report.changes import describe_change, describe_evidence, untouched
from ape.report.placeholders import open_winner
from ape.report.tables import figure_table
from ape.report.wording import label_rows, verdict_remarks
from ape.results.findings import Findings, HeldOutTest

_LEADERS, _EXAMPLES, _ROWS, _LONGEST_SHOWN = 5, 2, 12, 600
_COLOURS = {"better": "green", "as_good": "green", "no_clear_difference": "yellow", "worse": "red"}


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
        f"tokens, {format_dollars(usage.cost_usd)}{describe_saving(usage)}"
    )


def describe_saving(usage: Usage) -> str:
    return f" (prompt caching saved {format_dollars(usage.saved_usd)})" * (usage.saved_usd > 0)


def describe_serving_cost(test: HeldOutTest) -> str:
    before, after = test.baseline_per_thousand, test.per_thousand
    if not (before and after and before.tokens):
        return ""
    dollars = ""
    if before.cost_usd:
        dollars = (
            f"; {format_dollars(before.cost_usd)} before and {format_dollars(after.cost_usd)} after"
        )
    return (
        f"Per 1,000 inputs: {before.tokens:,} tokens before and {after.tokens:,} after "
        f"({after.tokens / before.tokens - 1:+.0%}){dollars}."
    )


def print_findings(findings: Findings, folder: Path | None) -> None:
    console = Console(highlight=False)
    if not findings.sources:
        console.print(_leaders(findings))
    whole = "" if findings.best.named else as_text(open_winner(findings).write())
    test = findings.test
    cached = f"; {findings.cached_calls:,} more from the cache" if findings.cached_calls else ""
    lines = [
        *(_changes(findings) if findings.sources else ()),
        *(
            [plain("Best prompt", "bold"), plain(f"{whole}\n")]
            * (not findings.sources or 0 < len(whole) <= _LONGEST_SHOWN)
        ),
        plain(f"Verdict: {test.verdict.replace('_', ' ')}", f"bold {_COLOURS[test.verdict]}"),
        plain(f"{_figures(test)}{test.advice}"),
        *map(plain, filter(None, (describe_serving_cost(test), *verdict_remarks(findings)))),
        plain(f"Spent {format_usage(findings.usage)}{cached}; {findings.seconds:.0f} s."),
    ]
    if folder:
        lines.append(plain(f"Saved in {folder}, for `ape report` and `ape export`."))
    for line in lines:
        # Unwrapped, so that the prompt can be copied as it is.
        console.print(line, soft_wrap=True)
    if rows := label_rows(test, _ROWS):
        table = figure_table(["Label"], ["Held out", "Precision", "Recall"])
        for label, *figures in rows:
            table.add_row(plain(label), *figures)
        console.print(table)


def _leaders(findings: Findings) -> Table:
    numbers = [Column(title, justify="right") for title in ("Score", "n", "Demos")]
    table = Table(*numbers, "Origin", "Instruction", box=box.SIMPLE_HEAD, pad_edge=False)
    for leader in findings.candidates[:_LEADERS]:
        demos = leader.layout.nearest or len(leader.demos)
        figures = f"{leader.score:.3f}", str(leader.n), str(demos)
        table.add_row(*figures, plain(leader.origin), plain(clip(leader.instruction, 200)))
    return table


def _changes(findings: Findings) -> Iterator[Text]:
    subject = "prompt" + "s" * (len(findings.sources) > 1)
    yield plain(f"{'Changes' if findings.changes else 'No change'} to your {subject}", "bold")
    for change in findings.changes:
        for sign, text, colour in (("-", change.before, "red"), ("+", change.after, "green")):
            rows = list(filter(str.strip, text.splitlines()))
            if change.kind == "demos":  # The report has them whole.
                rows = [*(clip(row, 92) for row in rows[:_ROWS]), *["…"] * (len(rows) > _ROWS)]
            yield from (plain(f"{sign} {row}", colour) for row in rows)
        yield plain(f"  {describe_change(change)} {describe_evidence(change)}".rstrip())
        for verb, inputs in (("fixed", change.fixed), ("broke", change.broke)):
            for text in inputs[:_EXAMPLES]:
                yield plain(f"    {verb}: {clip(' '.join(text.split()), 84)}", "dim")
    yield plain(f"{untouched(findings)}\n" if untouched(findings) else "")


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
    if (saved := rows["likely total"].saved_usd) > 0:
        console.print(f"Prompt caching is likely to save {format_dollars(saved)}, as counted here.")
    console.print("An estimate, without reasoning tokens: no model was called.")


def _figures(test: HeldOutTest) -> str:
    if not test.n:
        return ""
    return (
        f"On {test.n} held-out examples it scores {test.score:.3f} against the baseline's "
        f"{test.baseline_score:.3f}: a gain of {test.gain:+.3f} "
        f"({100 * test.level:.4g}% interval {test.ci[0]:+.3f} to {test.ci[1]:+.3f}).\n"
    )
