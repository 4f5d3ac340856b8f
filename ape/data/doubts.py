"""Stopping where a wrong guess about a file would still give a plausible score."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ape.core.errors import InputError
from ape.data.chats import is_chat
from ape.data.columns import list_columns
from ape.data.tables import SourceTable
from ape.data.values import as_builtin, is_container

_PART_OF_THE_QUESTION = re.compile(
    r"instructions?|context|passage|premise|hypothesis|options|choices|[a-e]|(?:option|choice)_?\w",
    re.IGNORECASE,
)
_ASSERTION = re.compile(
    r"(?:not-)?(?:i?contains[\w-]*|equals|starts-with|regex|llm-rubric|javascript|python|grade):"
)
_SAMPLE = 1000


def check_guesses(table: SourceTable) -> None:
    rows, chosen = table.rows[:_SAMPLE], f'the input "{table.inferred_input[:40]}"'
    if not rows:
        return
    needed = list(filter(_PART_OF_THE_QUESTION.fullmatch, table.unused))
    if needed and table.inferred_input:
        flags = " ".join(f"--input {name}" for name in (table.inferred_input, *needed))
        raise InputError(
            f"{table.name}: beside {chosen}, the model may need {list_columns(needed)}. Give "
            f"{flags}, or only the first to leave the others out."
        )
    if 2 * sum(bool(_ASSERTION.match(str(row.output))) for row in rows) > len(rows):
        raise InputError(
            f"{table.name}: the answers are assertions, such as {str(rows[0].output)[:40]!r}. "
            "Keep only the answer itself, and say how to compare it with --metric."
        )
    if not table.is_guessed:
        return
    chosen += f' and the answer "{table.output_name[:40]}"'
    first = rows[0]
    cells = {table.inferred_input: first.inputs[0], table.output_name: first.output}
    is_to_extract = isinstance(first.inputs[0], str) and isinstance(first.output, Mapping)
    if not is_to_extract and any(_is_nested(value) for value in cells.values()):
        paths = [path for name, value in cells.items() for path in _paths(name, value)]
        raise InputError(
            f"{table.name} is nested, so {chosen} are only a guess. Name the values with --input "
            f"and --output, by paths such as {list_columns(paths)}. If a record holds many "
            "examples, give each a row of its own."
        )
    inputs, answers = (
        len({str(v) for v in column})
        for column in zip(*((r.inputs, r.output) for r in rows), strict=True)
    )
    if 2 * inputs <= len(rows) and answers >= 2 * inputs and any(first.inputs):
        raise InputError(
            f"{table.name}: {chosen} look swapped, since there are {inputs} different inputs and "
            f"{answers} different answers. Name the columns with --input and --output."
        )


def check_lists(table: SourceTable, lists: Sequence[Sequence[object]]) -> None:
    """Listed answers are alternatives, unless they are labels of which several may hold."""
    lists = [list({str(item).casefold() for item in items}) for items in lists]
    counts = Counter(item for items in lists for item in items)
    several = sum(len(items) > 1 for items in lists)
    if 5 * several >= len(lists) and 4 * len(counts) <= counts.total():
        raise InputError(
            f"{table.name}: the answers list labels. Give --metric set if a reply has to name "
            "them all, or --metric choice if any one of them is right."
        )


def _is_nested(value: object) -> bool:
    value = as_builtin(value)
    is_records = isinstance(value, list | tuple) and any(map(is_container, value))
    return isinstance(value, Mapping) or (is_records and not is_chat(value))


def _paths(name: str, value: Any, depth: int = 5) -> list[str]:
    value = as_builtin(value)
    if not is_container(value) or not depth:
        return [name]
    parts = value.items() if isinstance(value, Mapping) else enumerate(value[:1])
    return [path for key, item in parts for path in _paths(f"{name}.{key}", item, depth - 1)]
