"""A benchmark's table, and the forms that it is written in."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable

from ape.core.text import printable
from ape.report.charts import Axes, bar_chart
from ape.report.spreadsheet import to_csv
from ape.report.tables import verbatim

PAPER_MODEL = "GPT-3 (text-davinci-002)"

Value = str | int | float | None


@dataclass(frozen=True, kw_only=True)
class Table:
    header: tuple[str, ...]
    rows: tuple[tuple[Value, ...], ...]
    totals: tuple[tuple[Value, ...], ...] = ()
    """Rows that sum up the others."""
    notes: tuple[str, ...] = ()
    unit: str
    digits: int
    plotted: tuple[str, ...]
    """The columns that the chart shows."""

    def text_rows(self) -> list[list[str]]:
        return [[self._format(value) for value in row] for row in (*self.rows, *self.totals)]

    def _format(self, value: Value) -> str:
        if isinstance(value, float):
            return f"{value:z.{self.digits}f}"
        return "" if value is None else str(value)


def paper_column(name: str) -> str:
    """The heading of a published figure, which says that it is another model's."""
    return f"paper's {name} (GPT-3)"


def as_csv(table: Table) -> str:
    return to_csv(table.header, (*table.rows, *table.totals))


def as_markdown(title: str, table: Table, prompts: Mapping[str, str]) -> str:
    rule = f"|---|{'--:|' * (len(table.header) - 1)}"
    lines = [f"# {_escape(title)}", "", _markdown_row(table.header), rule]
    lines += [*map(_markdown_row, table.text_rows()), ""]
    lines += [f"- {_escape(note)}" for note in table.notes]
    lines += ["", "| search | prompt found |", "|---|---|", *map(_markdown_row, prompts.items())]
    return "\n".join(lines) + "\n"


def as_chart(title: str, table: Table) -> str:
    bars = {
        name: [value if isinstance(value := row[at], float) else None for row in table.rows]
        for at, name in enumerate(table.header)
        if name in table.plotted
    }
    width = max(760, 14 * len(bars) * len(table.rows))
    axes = Axes(title=title, y=table.unit, width=width, height=520)
    return bar_chart([str(row[0]) for row in table.rows], bars, axes)


def print_table(title: str, table: Table, closing: Sequence[str]) -> None:
    first, *others = map(verbatim, table.header)
    rows = table.text_rows()
    shown = RichTable(
        Column(first, no_wrap=True),
        *(
            Column(name, justify="right", overflow="fold", width=_width(name.plain, cells))
            for name, cells in zip(others, [*zip(*rows, strict=True)][1:], strict=True)
        ),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    for at, row in enumerate(rows, 1):
        shown.add_row(*map(verbatim, row), end_section=at == len(table.rows))
    # A narrow terminal wraps the lines, which is better than losing digits.
    console = Console(highlight=False, width=1000)
    for part in (verbatim(title, "bold"), shown, *map(verbatim, (*table.notes, *closing))):
        console.print(part)


def _width(heading: str, cells: Sequence[str]) -> int:
    return max(map(len, (*heading.split(), *cells)))


def _markdown_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(_escape, cells))} |"


def _escape(text: str) -> str:
    """One line in which nothing is Markdown or HTML. An underscore inside a word is neither."""
    line = " ".join(printable(text).split())
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", line)
