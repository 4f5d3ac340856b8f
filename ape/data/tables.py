"""The shape that every source is brought to: the cells of the chosen columns, row by row."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

from ape.core.errors import InputError
from ape.data.chats import ends_with_an_answer, is_chat, read_answer
from ape.data.columns import ANSWER_NAMES, TOOLS, Wanted, list_columns
from ape.data.limits import MAX_ROWS, check_rows
from ape.data.values import as_builtin, is_container

HEADER_SEARCH_ROWS = 20
"""A header is looked for among this many rows, empty ones aside."""

Grid = list[tuple[int, Sequence[str]]]
"""The rows of a sheet that are not empty, each with its number in the file."""

_ABOUT_A_CHAT = ("id", TOOLS, "functions", "parallel_tool_calls", "metadata", "source")


class SourceRow(NamedTuple):
    number: int
    inputs: tuple[object, ...]
    output: object
    group: object = None
    others: tuple[tuple[str, object], ...] = ()
    """The unused cells that are wanted: all, or only the tools."""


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
    output_name: str = ""
    is_guessed: bool = False
    """Both columns were chosen by their position alone."""

    def cite(self, numbers: Sequence[int]) -> str:
        """Where some rows are, as in `lines 3, 8 and 2 more`."""
        more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
        return f"{self.unit}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:5]))}{more}"


def find_header(grid: Grid, wanted: Wanted) -> int:
    """The header's position: the first row with known names, else the first that is no title."""
    top = [cells for _, cells in grid[:HEADER_SEARCH_ROWS]]
    wide = [at for at, cells in enumerate(top) if sum(bool(cell.strip()) for cell in cells) > 1]
    rows = wide or range(len(top))
    return next((at for at in rows if wanted.is_header(top[at])), wide[0] if wide else 0)


def from_grid(name: str, unit: str, grid: Grid, wanted: Wanted) -> SourceTable:
    if not grid:
        raise InputError(f"{name} is empty. It needs a header and a row for each example.")
    if not wanted.has_header:
        grid = [(0, [str(n + 1) for n in range(max(len(cells) for _, cells in grid))]), *grid]
    start = find_header(grid, wanted) if wanted.has_header else 0
    header_number, header = grid[start]
    names = [cell.strip() for cell in header]
    inputs, output = wanted.choose(name, names)
    table = _empty_table(name, unit, names, inputs, output, wanted)
    if start:
        above = table.cite([number for number, _ in grid[:start]])
        table.notes.append(f"{name}: skipped {above}, above the header.")
    repeats, group = [], wanted.group_position(name, names)
    others = _kept(names, [*inputs, output], wanted)
    for number, cells in grid[start + 1 :]:
        if len(cells) > len(names) and any(cell.strip() for cell in cells[len(names) :]):
            raise InputError(
                f"{name}, {unit} {number}: {len(cells)} cells, but the header ({unit} "
                f"{header_number}) has {len(names)}. Name every column, and put double quotes "
                "around any cell that holds the separator."
            )
        if cells == header and wanted.has_header:
            repeats.append(number)
            continue
        whole = cells if len(cells) >= len(names) else [*cells, *[""] * (len(names) - len(cells))]
        table.rows.append(
            SourceRow(
                number,
                tuple(whole[at] for at in inputs),
                None if output is None else whole[output],
                None if group is None else whole[group],
                tuple((names[at], whole[at]) for at in others) if others else (),
            )
        )
    if repeats:
        table.notes.append(f"{name}: skipped the repeated header in {table.cite(repeats)}.")
    if wanted.has_header and not wanted.is_header(names):
        _check_header_is_no_example(table, table.output_name)
        table.notes.append(f"{name}: took {unit} {header_number} as the header, not an example.")
    return table


def _check_header_is_no_example(table: SourceTable, output_name: str) -> None:
    is_number = output_name.replace(",", "").replace(".", "").lstrip("-").isdigit()
    if is_number or any(row.output == output_name for row in table.rows):
        raise InputError(
            f'{table.name} seems to have no header: "{output_name[:40]}" in its first row looks '
            "like an answer. To keep that row, give --set header=false. If it is the header, "
            "name its columns with --input and --output."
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
        if wanted.answers != "needed" and all(isinstance(item, str) for _, item in numbered):
            return SourceTable(name, unit, [], [SourceRow(n, (x,), None) for n, x in numbered])
        return _from_pairs(name, unit, numbered)
    for number, item in numbered:
        if not isinstance(item, Mapping):
            raise InputError(f"{name}, {unit} {number}: expected named values, as in the first.")
    keys = list(dict.fromkeys(key for _, item in numbered for key in item))
    known = {str(key).strip().casefold() for key in keys}
    named = [path for path in (*wanted.inputs, wanted.output, wanted.group) if path]
    if paths := [path for path in named if "." in path and path.casefold() not in known]:
        found = {path: [_reach(item, path) for _, item in numbered] for path in paths}
        found = {
            path: values for path, values in found.items() if any(v is not None for v in values)
        }
        numbered = [
            (n, {**item, **{p: v[at] for p, v in found.items()}})
            for at, (n, item) in enumerate(numbered)
        ]
        keys += found
    chat = next((key for key, value in numbered[0][1].items() if is_chat(value)), None)
    if chat is not None and _answers_itself(name, numbered[0][1], chat, wanted):
        return _from_chats(name, unit, numbered, chat, wanted)
    names = [str(key).strip() for key in keys]
    inputs, output = wanted.choose(name, names)
    table = _empty_table(name, unit, names, inputs, output, wanted)
    group = wanted.group_position(name, names)
    others = _kept(names, [*inputs, output], wanted)
    if [keys[at] for at in inputs] == [chat]:
        table.input_names = []
    table.rows = [
        SourceRow(
            number,
            tuple(item.get(keys[at]) for at in inputs),
            None if output is None else item.get(keys[output]),
            None if group is None else item.get(keys[group]),
            tuple((names[at], item.get(keys[at])) for at in others) if others else (),
        )
        for number, item in numbered
    ]
    return table


def _kept(names: Sequence[str], used: Sequence[int | None], wanted: Wanted) -> list[int]:
    unused = (at for at, name in enumerate(names) if name and at not in used)
    return [at for at in unused if wanted.keeps_others or names[at].casefold() == TOOLS]


def _answers_itself(name: str, record: Mapping[Any, Any], chat: Any, wanted: Wanted) -> bool:
    """Whether a conversation's last message is the answer, and not another column."""
    if wanted.answers == "none":
        return wanted.inputs in ((), (str(chat),))
    if wanted.output or wanted.inputs not in ((), (str(chat),)):
        return wanted.output == str(chat) and wanted.inputs in ((), (str(chat),))
    others = [
        str(key) for key in record if key not in (chat, wanted.group) and key not in _ABOUT_A_CHAT
    ]
    if not others:
        return True
    is_known = wanted.is_header([*record, "input"]) and not wanted.inputs
    if len(as_builtin(record[chat])) > 1 and ends_with_an_answer(record[chat]) and not is_known:
        raise InputError(
            f'{name}: the answer could be the last message of "{chat}", or one of: '
            f"{list_columns(others)}. Give --output {chat}, or name that column with --output."
        )
    return False


def _reach(value: Any, path: str) -> object:
    for step in path.split("."):
        if isinstance(value := as_builtin(value), list | tuple):
            value = value[int(step)] if step.isdecimal() and int(step) < len(value) else None
        else:
            value = value.get(step) if isinstance(value, Mapping) else None
    return value


def _from_chats(
    name: str, unit: str, numbered: list[tuple[int, Any]], key: Any, wanted: Wanted
) -> SourceTable:
    """The last message is the answer, and those before it are the input."""
    table = SourceTable(name, unit, [], [])
    for number, item in numbered:
        chat = as_builtin(item.get(key))
        try:
            is_answered = is_chat(chat) and len(chat) > 1 and ends_with_an_answer(chat)
            if not is_answered and (wanted.answers == "needed" or not is_chat(chat)):
                raise ValueError(f'"{key}" must be messages that end with the assistant\'s answer')
            answer = read_answer(chat[-1]) if is_answered else None
        except ValueError as error:
            raise InputError(f"{name}, {unit} {number}: {error}. Fix or remove it.") from None
        cells = [(str(name), value) for name, value in item.items() if name != key]
        kept = tuple(cells[at] for at in _kept([name for name, _ in cells], [], wanted))
        question = chat[: len(chat) - is_answered]
        table.rows.append(SourceRow(number, (question,), answer, item.get(wanted.group), kept))
    keys = list(dict.fromkeys(str(other) for _, item in numbered for other in item))
    wanted.group_position(name, keys)
    others = [other for other in keys if other not in (str(key), wanted.group, TOOLS)]
    unused = f"; not used: {list_columns(others)}" * bool(others)
    if wanted.answers != "none" and any(row.output for row in table.rows):
        table.notes.append(f"{name}: each conversation's last message is the answer{unused}.")
    return table


def _from_pairs(name: str, unit: str, numbered: list[tuple[int, Any]]) -> SourceTable:
    rows = []
    for number, item in numbered:
        pair = as_builtin(item)
        if not is_container(pair) or isinstance(pair, Mapping) or len(pair) != 2:
            raise InputError(
                f"{name}, {unit} {number}: expected a pair (input, answer). "
                'Give pairs throughout, or records such as {"input": ..., "output": ...}.'
            )
        rows.append(SourceRow(number, (pair[0],), pair[1]))
    return SourceTable(name, unit, [], rows)


def _empty_table(
    name: str,
    unit: str,
    names: Sequence[str],
    inputs: list[int],
    output: int | None,
    wanted: Wanted,
) -> SourceTable:
    # Inputs keep the user's spelling, because that is what their template's slots use.
    table = SourceTable(name, unit, list(wanted.inputs), [])
    if not wanted.inputs:
        table.inferred_input = names[inputs[0]]
    unused = [column for at, column in enumerate(names) if column and at not in (*inputs, output)]
    table.unused, table.output_name = unused, "" if output is None else names[output]
    is_usual = replace(wanted, answers="needed").is_header(names)
    table.is_guessed = not (wanted.inputs or wanted.output or is_usual or output is None)
    unused = [column for column in unused if column.casefold() != TOOLS]
    is_doubtful = output is not None and wanted.answers == "optional" and not wanted.output
    is_doubtful &= table.output_name.casefold() not in ANSWER_NAMES
    if not (wanted.inputs and wanted.output) and (unused or not is_usual or is_doubtful):
        answer = f' and the answer "{table.output_name[:40]}"' * (output is not None)
        table.notes.append(
            f'{name}: the input is "{list_columns([names[at] for at in inputs])}"{answer}'
            + (f"; not used: {list_columns(unused)}." if unused else ".")
            + " If it holds no right answers, give --set answers=false." * is_doubtful
        )
    return table
