"""Excel workbooks."""

import re
import warnings
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

import openpyxl

from ape.core.errors import InputError
from ape.data.columns import Wanted
from ape.data.limits import MAX_SHEET_CELLS, check_rows, check_size
from ape.data.tables import Grid, SourceTable, find_header, from_grid
from ape.data.values import cell_text

_PLAIN_FORMAT = re.compile(r"(0+)(?:\.(0+))?(%?)")


def read_workbook(path: Path, wanted: Wanted) -> SourceTable:
    """The first visible sheet with known column names, else the first with any rows."""
    try:
        sheets = _read_sheets(path)
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever zipfile or an XML parser raises.
        raise InputError(
            f"Cannot read {path.name} as an Excel workbook ({error}). "
            "Save it again as .xlsx with no password, or as CSV."
        ) from None
    known = (
        s for s, grid in sheets.items() if wanted.is_header(grid[find_header(grid, wanted)][1])
    )
    title = next(known, next(iter(sheets), ""))
    table = from_grid(path.name, "row", sheets.get(title, []), wanted)
    if len(sheets) > 1:
        table.notes.append(f'{path.name}: read only the sheet "{title}", of {len(sheets)}.')
    return table


def _read_sheets(path: Path) -> dict[str, Grid]:
    with zipfile.ZipFile(path) as archive:
        check_size(path.name, sum(member.file_size for member in archive.infolist()))
    # The warnings are about styles and extensions that openpyxl would lose on saving.
    with (
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
        return {sheet.title: grid for sheet in visible if (grid := _read_grid(path.name, sheet))}


def _read_grid(name: str, sheet: Any) -> Grid:
    sheet.reset_dimensions()  # Some programs state the size wrongly, which would cut rows off.
    grid: Grid = []
    area = 0  # One stray cell far from the rest makes a small file span a huge sheet.
    for number, row in enumerate(sheet.iter_rows(), 1):
        area += len(row) or 1
        if area > MAX_SHEET_CELLS:
            raise InputError(
                f"A sheet of {name} spans more than the limit of {MAX_SHEET_CELLS:,} cells. "
                "Copy the examples into a new workbook."
            )
        cells = ["" if cell.value is None else _shown(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            check_rows(name, len(grid))
            grid.append((number, cells))
    return grid


def _shown(cell: Any) -> str:
    """A cell as the sheet shows it (`007`, `1.10`, `25%`), unless that would round it."""
    value = cell.value
    if cell.data_type == "e":
        return ""  # An error such as #N/A is a missing value, and is reported as one.
    if isinstance(value, bool):
        return str(value).upper()
    if cell.data_type == "d":
        return str(value).removesuffix(" 00:00:00")
    if cell.data_type != "n":
        return cell_text(value)
    if not (form := _PLAIN_FORMAT.fullmatch(cell.number_format)):
        return f"{value:.15g}" if isinstance(value, float) else str(value)
    whole, decimals, percent = form.groups("")
    number = float(f"{value * (100 if percent else 1):.15g}")  # Excel keeps 15 digits.
    width = (number < 0) + len(whole) + (len(decimals) + 1 if decimals else 0)
    padded = f"{number:0{width}.{len(decimals)}f}"
    return (padded if float(padded) == number else f"{number:.15g}") + percent
