"""The look of text and tables in the terminal."""

from collections.abc import Sequence

from rich import box
from rich.table import Column, Table
from rich.text import Text

from ape.core.text import printable


def figure_table(names: Sequence[str], figures: Sequence[str]) -> Table:
    """Columns of text, then columns of figures. On a narrow screen, text wraps first."""
    return Table(
        *(Column(title, overflow="fold", no_wrap=title == "#") for title in names),
        *(Column(title, justify="right", no_wrap=True) for title in figures),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def verbatim(text: str, style: str = "") -> Text:
    """Text that is shown as it is: neither markup nor escape codes take effect."""
    return Text(printable(text), style=style)
