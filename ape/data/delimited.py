"""CSV and TSV."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from ape.core.errors import InputError
from ape.data.columns import Wanted
from ape.data.limits import MAX_CELL_CHARS, check_rows
from ape.data.tables import HEADER_SEARCH_ROWS, Grid, SourceTable, find_header, from_grid

_SEPARATORS = ",;\t|"
_SAMPLE_CHARS = 2**20
_EVEN = 0.6


def read_delimited(name: str, text: str, wanted: Wanted) -> SourceTable:
    separators = "\t" + _SEPARATORS if name.lower().endswith(".tsv") else _SEPARATORS
    fits = {option: _fit(text[:_SAMPLE_CHARS], option, wanted) for option in separators}
    separator = max(fits, key=fits.__getitem__)
    if wanted.answers != "needed" and _is_one_column(
        name, text, separator, fits[separator], wanted
    ):
        separator = "\t"
    return from_grid(name, "line", _grid(name, text, separator), wanted)


def _is_one_column(
    name: str, text: str, separator: str, fit: tuple[bool, float], wanted: Wanted
) -> bool:
    """A list of inputs, which may hold commas, and not a table under a title."""
    is_known, evenness = fit
    if is_known:
        return False
    starts_narrow = separator not in text.lstrip().partition("\n")[0]
    if wanted.answers == "none":
        return starts_narrow or name.lower().endswith(".txt")
    return evenness < _EVEN and (starts_narrow or not wanted.has_header)


def _grid(name: str, text: str, separator: str) -> Grid:
    """Many programs write TSV with no quoting. That shows where quotes break or join even rows."""
    if separator != "\t" or '"' not in text:
        return list(_rows(name, text, separator))
    plain: Grid = [(n, row.split("\t")) for n, row in enumerate(text.split("\n"), 1) if row.strip()]
    if len({len(cells) for _, cells in plain[find_header(plain, Wanted()) :]}) > 1:
        return list(_rows(name, text, separator))
    check_rows(name, len(plain))
    with suppress(InputError):
        if len(quoted := list(_rows(name, text, separator))) == len(plain):
            return quoted
    return plain


def _fit(sample: str, separator: str, wanted: Wanted) -> tuple[bool, float]:
    """How well a separator explains the top of the file: known names, then even rows.

    `csv.Sniffer` is misled by titles and by commas in prose, and these files are mostly prose.
    """
    grid: Grid = []
    with suppress(InputError):
        grid.extend(islice(_rows("", sample, separator), 3 * HEADER_SEARCH_ROWS))
    start = find_header(grid, wanted)
    if not grid or len(header := grid[start][1]) < 2:
        return False, 0
    even = sum(len(cells) == len(header) for _, cells in grid[start:])
    return wanted.is_header(header), even / len(grid)


def _rows(name: str, text: str, separator: str) -> Iterator[tuple[int, Sequence[str]]]:
    # Strict, or a quote left open would swallow the rows after it without a word.
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for count, cells in enumerate(reader):
            check_rows(name, count)
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, line {line}: {error}. A cell that starts with a double quote must end with "
            f"one, with any inside it doubled, and may hold {MAX_CELL_CHARS:,} characters."
        ) from None
