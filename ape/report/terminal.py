"""A search's result, for the terminal."""

from collections.abc import Iterator
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ape.core.requests import as_text
from ape.core.text import clip
from ape.report.changes import describe_change, describe_evidence, untouched
from ape.report.costs import describe_serving_cost, describe_spend
from ape.report.placeholders import open_winner
from ape.report.tables import figure_table, verbatim
from ape.report.wording import label_rows, verdict_remarks
from ape.results.findings import Findings, HeldOutTest

_LEADERS, _EXAMPLES, _ROWS, _LONGEST_SHOWN = 5, 2, 12, 600
_COLOURS = {"better": "green", "as_good": "green", "no_clear_difference": "yellow", "worse": "red"}


def print_findings(findings: Findings, folder: Path | None) -> None:
    console = Console(highlight=False)
    if not findings.sources:
        console.print(_leaders(findings))
    whole = "" if findings.best.named else as_text(open_winner(findings).write())
    test = findings.test
    lines = [
        *(_changes(findings) if findings.sources else ()),
        *(
            [verbatim("Best prompt", "bold"), verbatim(f"{whole}\n")]
            * (not findings.sources or 0 < len(whole) <= _LONGEST_SHOWN)
        ),
        verbatim(f"Verdict: {test.verdict.replace('_', ' ')}", f"bold {_COLOURS[test.verdict]}"),
        verbatim(f"{_figures(test)}{test.advice}"),
        *map(verbatim, filter(None, (describe_serving_cost(test), *verdict_remarks(findings)))),
        verbatim(
            f"{describe_spend(findings.usage, findings.cached_calls)}; {findings.seconds:.0f} s."
        ),
    ]
    if folder:
        lines.append(verbatim(f"Saved in {folder}, for `ape report` and `ape export`."))
    for line in lines:
        # Unwrapped, so that the prompt can be copied as it is.
        console.print(line, soft_wrap=True)
    if rows := label_rows(test, _ROWS):
        table = figure_table(["Label"], ["Held out", "Precision", "Recall"])
        for label, *figures in rows:
            table.add_row(verbatim(label), *figures)
        console.print(table)


def _leaders(findings: Findings) -> Table:
    numbers = [Column(title, justify="right") for title in ("Score", "n", "Demos")]
    table = Table(*numbers, "Origin", "Instruction", box=box.SIMPLE_HEAD, pad_edge=False)
    for leader in findings.candidates[:_LEADERS]:
        demos = leader.layout.nearest or len(leader.demos)
        figures = f"{leader.score:.3f}", str(leader.n), str(demos)
        table.add_row(*figures, verbatim(leader.origin), verbatim(clip(leader.instruction, 200)))
    return table


def _changes(findings: Findings) -> Iterator[Text]:
    subject = "prompt" + "s" * (len(findings.sources) > 1)
    yield verbatim(f"{'Changes' if findings.changes else 'No change'} to your {subject}", "bold")
    for change in findings.changes:
        for sign, text, colour in (("-", change.before, "red"), ("+", change.after, "green")):
            rows = list(filter(str.strip, text.splitlines()))
            if change.kind == "demos":  # The report has them whole.
                rows = [*(clip(row, 92) for row in rows[:_ROWS]), *["…"] * (len(rows) > _ROWS)]
            yield from (verbatim(f"{sign} {row}", colour) for row in rows)
        yield verbatim(f"  {describe_change(change)} {describe_evidence(change)}".rstrip())
        for verb, inputs in (("fixed", change.fixed), ("broke", change.broke)):
            for text in inputs[:_EXAMPLES]:
                yield verbatim(f"    {verb}: {clip(' '.join(text.split()), 84)}", "dim")
    yield verbatim(f"{untouched(findings)}\n" if untouched(findings) else "")


def _figures(test: HeldOutTest) -> str:
    if not test.n:
        return ""
    return (
        f"On {test.n} held-out examples it scores {test.score:.3f} against the baseline's "
        f"{test.baseline_score:.3f}: a gain of {test.gain:+.3f} "
        f"({100 * test.level:.4g}% interval {test.ci[0]:+.3f} to {test.ci[1]:+.3f}).\n"
    )
