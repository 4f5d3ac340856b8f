"""The shape that every source is brought to: the cells of the chosen columns, row by row."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from ape.core.errors import InputError
from ape.data.columns import Wanted, list_columns
from ape.data.limits import MAX_ROWS, check_rows
from ape.data.values import is_container, plain

HEADER_SEARCH_ROWS = 20
"""A header is looked for among this many rows, empty ones aside."""

Grid = list[tuple[int, Sequence[str]]]
"""The rows of a sheet that are not empty, each with its number in the file."""


class SourceRow(NamedTuple):
    number: int
    inputs: tuple[object, ...]
    output: object


@dataclass
class SourceTable:
    name: str
    unit: str
    """What a row's number counts: `line`, `row` or `item`."""
    input_names: list[str]
    rows: list[SourceRow]
    notes: list[str] = field(default_factory=list)
    inferred_input: str = ""
    unused: list[str] = field(default_factory=list)

    def cite(self, numbers: Sequence[int]) -> str:
        """Where some rows are, as in `lines 3, 8 and 2 more`."""
        more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
        return f"{self.unit}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:5]))}{more}"


def find_header(grid: Grid, wanted: Wanted) -> int:
    """The header's position: the first row with known names, else the first that is no title."""
    top = [cells for _, cells in grid[:HEADER_SEARCH_ROWS]]
    wide = [at for at, cells in enumerate(top) if sum(bool(cell.strip()) for cell in cells) > 1]
    return next((at for at in wide if wanted.is_header(top[at])), wide[0] if wide else 0)


def from_grid(name: str, unit: str, grid: Grid, wanted: Wanted) -> SourceTable:
    if not grid:
        raise InputError(f"{name} is empty. It needs a header and a row for each example.")
    start = find_header(grid, wanted)
    header_number, header = grid[start]
    names = [cell.strip() for cell in header]
    inputs, output = wanted.choose(name, names)
    table = _empty_table(name, unit, names, inputs, output, wanted)
    if start:
        above = table.cite([number for number, _ in grid[:start]])
        table.notes.append(f"{name}: skipped {above}, above the header.")
    repeats = []
    for number, cells in grid[start + 1 :]:
        if len(cells) > len(names) and any(cell.strip() for cell in cells[len(names) :]):
            raise InputError(
                f"{name}, {unit} {number}: {len(cells)} cells, but the header ({unit} "
                f"{header_number}) has {len(names)}. Name every column, and put double quotes "
                "around any cell that holds the separator."
            )
        if cells == header:
            repeats.append(number)
            continue
        picked = [cells[at] if at < len(cells) else "" for at in (*inputs, output)]
        table.rows.append(SourceRow(number, tuple(picked[:-1]), picked[-1]))
    if repeats:
        table.notes.append(f"{name}: skipped the repeated header in {table.cite(repeats)}.")
    if not wanted.is_header(names):
        _check_header_is_no_example(table, names[output])
        table.notes.append(f"{name}: took {unit} {header_number} as the header, not an example.")
    return table


def _check_header_is_no_example(table: SourceTable, output_name: str) -> None:
    if any(row.output == output_name for row in table.rows):
        raise InputError(
            f'{table.name} seems to have no header: "{output_name[:40]}" in its first row is also '
            "an answer further down. Add a first row that names the columns, or give --output."
        )


def from_items(
    name: str, unit: str, items: Iterable[tuple[int, Any]], wanted: Wanted
) -> SourceTable:
    """A table from numbered records, or from numbered (input, answer) pairs."""
    numbered = list(islice(items, MAX_ROWS + 1))
    check_rows(name, len(numbered))
    if not numbered:
        raise InputError(f"{name} holds no examples.")
    if not isinstance(numbered[0][1], Mapping):
        return _from_pairs(name, unit, numbered)
    for number, item in numbered:
        if not isinstance(item, Mapping):
            raise InputError(f"{name}, {unit} {number}: expected named values, as in the first.")
    keys = list(dict.fromkeys(key for _, item in numbered for key in item))
    names = [str(key).strip() for key in keys]
    inputs, output = wanted.choose(name, names)
    table = _empty_table(name, unit, names, inputs, output, wanted)
    table.rows = [
        SourceRow(number, tuple(item.get(keys[at]) for at in inputs), item.get(keys[output]))
        for number, item in numbered
    ]
    return table


def _from_pairs(name: str, unit: str, numbered: list[tuple[int, Any]]) -> SourceTable:
    rows = []
    for number, item in numbered:
        pair = plain(item)
        if not is_container(pair) or isinstance(pair, Mapping) or len(pair) != 2:
            raise InputError(
                f"{name}, {unit} {number}: expected a pair (input, answer). "
                'Give pairs throughout, or records such as {"input": ..., "output": ...}.'
            )
        rows.append(SourceRow(number, (pair[0],), pair[1]))
    return SourceTable(name, unit, [], rows)


def _empty_table(
    name: str, unit: str, names: Sequence[str], inputs: list[int], output: int, wanted: Wanted
) -> SourceTable:
    # Inputs keep the user's spelling, because that is what their template's slots use.
    table = SourceTable(name, unit, list(wanted.inputs), [])
    if not wanted.inputs:
        table.inferred_input = names[inputs[0]]
    unused = [column for at, column in enumerate(names) if column and at not in (*inputs, output)]
    table.unused = unused
    if not (wanted.inputs and wanted.output) and (unused or not wanted.is_header(names)):
        table.notes.append(
            f'{name}: the input is "{list_columns([names[at] for at in inputs])}" and the answer '
            f'"{names[output][:40]}"' + (f"; not used: {list_columns(unused)}." if unused else ".")
        )
    return table
