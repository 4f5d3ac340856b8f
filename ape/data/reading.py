"""From whatever a user hands over to examples, with notes on all that was odd or left out."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ape.core.errors import InputError
from ape.core.examples import Example
from ape.core.paths import user_path
from ape.core.prompts import join_fields
from ape.core.requests import Message, transcript
from ape.core.tools import are_definitions, tool_definitions
from ape.core.user_prompts import Columns
from ape.data.chats import is_chat, read_answer, read_chat
from ape.data.columns import TOOLS, Answers, Wanted
from ape.data.doubts import check_guesses, check_lists
from ape.data.files import read_file
from ape.data.objects import read_object
from ape.data.tables import SourceRow, SourceTable
from ape.data.values import as_builtin, cell_text, is_container


@dataclass(frozen=True)
class Dataset:
    examples: list[Example]
    notes: list[str]
    columns: Columns
    system: str = ""
    """The system message that all conversations began with. The examples are without it."""

    @property
    def has_tools(self) -> bool:
        return any(example.tools for example in self.examples)


def read_examples(
    source: object,
    *,
    input: Sequence[str] = (),
    output: str | None = None,
    group: str | None = None,
    header: bool = True,
    metric: str | None = None,
    answers: Answers = "needed",
    keeps_others: bool = False,
) -> Dataset:
    """Read a file, pairs, records, a DataFrame or a Hugging Face dataset.

    `input` and `output` name the columns, where their names do not make that plain. The
    `metric` tells what a list of answers means. `keeps_others` keeps the unused columns.
    """
    if isinstance(source, list | tuple) and source and all(isinstance(e, Example) for e in source):
        for example in source:
            if not all(isinstance(text, str) for text in (example.input, *example.answers)):
                raise InputError(f"An Example's input and answers are strings, unlike {example}.")
        return Dataset(list(source), [], Columns(tuple(name for name, _ in source[0].fields)))
    inputs = (input,) if isinstance(input, str) else tuple(input)
    wanted = Wanted(inputs, output, group, header, answers, keeps_others)
    if isinstance(source, str | os.PathLike):
        table = read_file(user_path(source), wanted)
    else:
        table = read_object("the data", source, wanted)
    check_guesses(table)
    return _without_shared_system(_to_dataset(table, metric, wanted))


def _without_shared_system(dataset: Dataset) -> Dataset:
    first = dataset.examples[0].turns[:1]
    if (
        not first
        or first[0].role != "system"
        or any(e.turns[:1] != first for e in dataset.examples)
    ):
        return dataset
    examples = [_with_turns(example, example.turns[1:]) for example in dataset.examples]
    return replace(dataset, examples=examples, system=first[0].content)


def _with_turns(example: Example, turns: tuple[Message, ...]) -> Example:
    return replace(example, input=transcript(turns), turns=turns if len(turns) > 1 else ())


def _to_dataset(table: SourceTable, metric: str | None, wanted: Wanted) -> Dataset:
    if wanted.answers == "none":
        table.rows = [row._replace(output=None) for row in table.rows]
    lists = _lists_of_answers(table.rows)
    if lists and metric == "set":
        table.rows = [row._replace(output=_joined(row.output)) for row in table.rows]
    elif lists and not metric:
        check_lists(table, lists)
    alternatives = bool(lists) and metric != "set"
    examples: dict[int, Example] = {}
    unanswered: dict[int, Example] = {}
    for row in table.rows:
        try:
            example = _to_example(row, table.input_names, alternatives, wanted.keeps_others)
        except ValueError as error:
            where = table.cite([row.number])
            raise InputError(f"{table.name}, {where}: {error}. Fix or remove it.") from None
        (examples if example.output else unanswered)[row.number] = example
    if not examples and wanted.answers != "needed" and not wanted.output:
        examples, unanswered = unanswered, {}
        if wanted.answers == "optional" and table.unused:
            table.notes.append(
                f"{table.name}: read with no right answers. --output names their column."
            )
    if not examples:
        raise InputError(f"{table.name} has no row with an answer. Check --output.")
    remarks = list(_oddities(table, examples))
    if unanswered:
        remarks.insert(0, f"left out {table.cite([*unanswered])}, with no answer.")
    if alternatives:
        remarks.append("each list is read as several accepted answers, any of which is right.")
    notes = [*table.notes, *(f"{table.name}: {remark}" for remark in remarks)]
    notes = [note.replace("the data:", "Data:", 1) for note in notes]
    columns = Columns(tuple(table.input_names), table.inferred_input, tuple(table.unused))
    return Dataset(list(examples.values()), notes, columns)


def _joined(value: object) -> object:
    items = as_builtin(value)
    return ", ".join(map(str, items)) if isinstance(items, list | tuple) else value


def _lists_of_answers(rows: Sequence[SourceRow]) -> list[Sequence[object]]:
    """One empty or nested list makes them all JSON, and so none."""
    lists: list[Sequence[object]] = [
        value for row in rows if isinstance(value := as_builtin(row.output), list | tuple)
    ]
    return lists * all(items and not any(map(is_container, items)) for items in lists)


def _to_example(
    row: SourceRow, input_names: Sequence[str], alternatives: bool, keeps_others: bool
) -> Example:
    is_bare = not (input_names or row.others) and row.group is None
    if is_bare and isinstance(row.inputs[0], str) and isinstance(row.output, str):
        return Example(cell_text(row.inputs[0]), cell_text(row.output))  # Most rows, and quickly.
    turns = read_chat(row.inputs[0]) if not input_names and is_chat(row.inputs[0]) else ()
    inputs = [transcript(turns)] if turns else [cell_text(value) for value in row.inputs]
    if turns and turns[-1].role != "user":  # It is something to read, and not to go on with.
        turns = ()
    fields = dict(zip(input_names, inputs, strict=False))
    output = (
        read_answer(as_builtin(row.output)[-1]) if is_chat(row.output) else as_builtin(row.output)
    )
    given = output if alternatives and isinstance(output, list | tuple) else [output]
    answers = tuple(dict.fromkeys(filter(None, map(cell_text, given))))
    example = Example(
        join_fields(fields) if fields else inputs[0],
        answers[0] if answers else "",
        accepted=answers if len(answers) > 1 else (),
        fields=tuple(fields.items()),
        group="" if row.group is None else cell_text(row.group),
    )
    if row.others:
        others = tuple(_as_text(row.others))
        tools = [x for name, x in others if name.casefold() == TOOLS and are_definitions(x)]
        listed = json.dumps(tool_definitions(tools[0]), ensure_ascii=False) if tools else ""
        example = replace(example, tools=listed, others=others * keeps_others)
    return _with_turns(example, turns) if turns else example


def _as_text(cells: Sequence[tuple[str, object]]) -> Iterator[tuple[str, str]]:
    """An unused cell may hold anything, such as an image."""
    for name, value in cells:
        with suppress(ValueError):
            yield name, cell_text(value)


def _oddities(table: SourceTable, examples: dict[int, Example]) -> Iterator[str]:
    by_input = defaultdict(list)
    for number, example in examples.items():
        by_input[example.input].append(number)
    empty = by_input.pop("", [])
    if empty:
        yield f"the input is empty in {table.cite(empty)}."
    duplicates, conflicts = [], []
    for numbers in by_input.values():
        if len(numbers) > 1:
            first = {examples[number].answers: number for number in reversed(numbers)}
            duplicates += [n for n in numbers if first[examples[n].answers] != n]
            conflicts += numbers if len(first) > 1 else []
    if duplicates:
        yield f"duplicates of earlier rows in {table.cite(sorted(duplicates))}."
    if conflicts:
        yield f"conflicting answers to the same input in {table.cite(conflicts)}."
