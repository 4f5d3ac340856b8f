"""From whatever a user hands over to examples, with notes on all that was odd or left out."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ape.core.errors import InputError
from ape.core.examples import Example
from ape.core.paths import user_path
from ape.core.prompts import join_fields
from ape.core.user_prompts import Columns
from ape.data.columns import Wanted
from ape.data.files import read_file
from ape.data.objects import read_object
from ape.data.tables import SourceRow, SourceTable
from ape.data.values import cell_text, is_container, plain


@dataclass(frozen=True)
class Dataset:
    examples: list[Example]
    notes: list[str]
    columns: Columns


def read_examples(
    source: object, *, input: Sequence[str] = (), output: str | None = None
) -> Dataset:
    """Read a file, pairs, records, a DataFrame or a Hugging Face dataset.

    `input` and `output` name the columns, where their names do not make that plain.
    """
    if isinstance(source, list | tuple) and source and all(isinstance(e, Example) for e in source):
        for example in source:
            if not all(isinstance(text, str) for text in (example.input, *example.answers)):
                raise InputError(f"An Example's input and answers are strings, unlike {example}.")
        return Dataset(list(source), [], Columns(tuple(name for name, _ in source[0].fields)))
    wanted = Wanted((input,) if isinstance(input, str) else tuple(input), output)
    if isinstance(source, str | os.PathLike):
        return _to_dataset(read_file(user_path(source), wanted))
    return _to_dataset(read_object("the data", source, wanted))


def _to_dataset(table: SourceTable) -> Dataset:
    alternatives = _lists_are_alternatives(table.rows)
    examples: dict[int, Example] = {}
    unanswered = []
    for row in table.rows:
        try:
            example = _to_example(row, table.input_names, alternatives)
        except ValueError as error:
            where = table.cite([row.number])
            raise InputError(f"{table.name}, {where}: {error}. Fix or remove it.") from None
        if example.output:
            examples[row.number] = example
        else:
            unanswered.append(row.number)
    if not examples:
        raise InputError(f"{table.name} has no row with an answer. Check --output.")
    remarks = list(_oddities(table, examples))
    if unanswered:
        remarks.insert(0, f"left out {table.cite(unanswered)}, with no answer.")
    if alternatives:
        remarks.append("each list is read as several accepted answers, any of which is right.")
    notes = [*table.notes, *(f"{table.name}: {remark}" for remark in remarks)]
    notes = [note.replace("the data:", "Data:", 1) for note in notes]
    columns = Columns(tuple(table.input_names), table.inferred_input, tuple(table.unused))
    return Dataset(list(examples.values()), notes, columns)


def _lists_are_alternatives(rows: Sequence[SourceRow]) -> bool:
    """Whether listed answers are alternatives. One empty or nested list makes them all JSON."""
    lists = [value for row in rows if isinstance(value := plain(row.output), list | tuple)]
    return bool(lists) and all(items and not any(map(is_container, items)) for items in lists)


def _to_example(row: SourceRow, input_names: Sequence[str], alternatives: bool) -> Example:
    inputs = [cell_text(value) for value in row.inputs]
    fields = dict(zip(input_names, inputs, strict=False))
    output = plain(row.output)
    given = output if alternatives and isinstance(output, list | tuple) else [output]
    answers = tuple(dict.fromkeys(filter(None, map(cell_text, given))))
    return Example(
        join_fields(fields) if fields else inputs[0],
        answers[0] if answers else "",
        accepted=answers if len(answers) > 1 else (),
        fields=tuple(fields.items()),
    )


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
