"""Which columns hold the input and the answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ape.core.errors import InputError

_USUAL_PAIRS = (("input", "output"), ("question", "answer"), ("text", "label"))
_INPUT_NAMES, _OUTPUT_NAMES = zip(*_USUAL_PAIRS, strict=True)
_RIGHT_ANSWERS = ("expected_output", "expected_answer", "expected", "ideal", "ground_truth")
"""Beside one of these, a column `output` holds what some model wrote."""
ANSWER_NAMES = (*_RIGHT_ANSWERS, *_OUTPUT_NAMES)
TOOLS = "tools"
_MOST_LISTED = 30

Answers = Literal["needed", "optional", "none"]


def _key(name: object) -> str:
    return str(name).strip().casefold()


def list_columns(names: Sequence[str]) -> str:
    shown = [name[:40] for name in names if name]
    return ", ".join(shown[:_MOST_LISTED]) + (", ..." if len(shown) > _MOST_LISTED else "")


@dataclass(frozen=True)
class Wanted:
    """The columns that the user named, if any."""

    inputs: tuple[str, ...] = ()
    output: str | None = None
    group: str | None = None
    has_header: bool = True
    """Without one, the columns are named 1, 2 and so on."""
    answers: Answers = "needed"
    keeps_others: bool = False

    def is_header(self, cells: Sequence[object]) -> bool:
        """Whether a row holds the wanted names or, if there are none, a usual pair."""
        keys = {_key(cell) for cell in cells}
        named = {_key(name) for name in (*self.inputs, self.output) if name}
        if named:
            return named <= keys
        has_answers = self.answers != "needed" or not keys.isdisjoint(ANSWER_NAMES)
        return has_answers and not keys.isdisjoint(_INPUT_NAMES)

    def group_position(self, source: str, names: Sequence[str]) -> int | None:
        return _position(source, names, self.group, "split.group") if self.group else None

    def choose(self, source: str, names: Sequence[str]) -> tuple[list[int], int | None]:
        """The positions in `names` of the input columns and of the answer column."""
        inputs = [_position(source, names, name, "--input") for name in self.inputs]
        output = _position(source, names, self.output, "--output") if self.output else None
        group = self.group_position(source, names)
        if output in inputs:
            raise InputError(f'"{self.output}" is both --input and --output. Name two columns.')
        free = [at for at, name in enumerate(names) if name and at not in (*inputs, output, group)]
        keys = {_key(names[at]) for at in free}
        usual_input, usual_output = _usual_names(keys)
        if usual_output in (None, "output"):
            usual_output = next((name for name in _RIGHT_ANSWERS if name in keys), usual_output)
        if not inputs and usual_input:
            inputs = [_position(source, names, usual_input, "--input")]
        if output is None and usual_output and self.answers != "none":
            output = _position(source, names, usual_output, "--output")
        free = [at for at in free if at not in (*inputs, output)]
        if len(free) > (not inputs) + (output is None):
            free = [at for at in free if _key(names[at]) != TOOLS]
        if output is None and self.answers != "none" and len(free) == 1 + (not inputs):
            output = free.pop()
        lacks_answers = output is None and self.answers == "needed"
        if not inputs and len(free) == 1:
            inputs = free
        if not inputs or lacks_answers:
            raise InputError(
                f"Cannot tell which columns of {source} to use (found: {list_columns(names)}). "
                "Name the input with --input and the column of answers with --output."
                + " With no right answers, give --rubric or a metric function."
                * lacks_answers
            )
        return inputs, output


def _usual_names(keys: set[str]) -> tuple[str | None, str | None]:
    for pair in _USUAL_PAIRS:
        if keys.issuperset(pair):
            return pair
    inputs, outputs = keys.intersection(_INPUT_NAMES), keys.intersection(_OUTPUT_NAMES)
    return inputs.pop() if len(inputs) == 1 else None, outputs.pop() if len(outputs) == 1 else None


def _position(source: str, names: Sequence[str], name: str, flag: str) -> int:
    found = [at for at, other in enumerate(names) if _key(other) == _key(name)]
    if len(found) > 1:
        found = [at for at in found if names[at] == name] or found
    if not found:
        raise InputError(
            f'{source} has no column "{name}" (found: {list_columns(names)}). '
            f"Give one of these to {flag}."
        )
    if len(found) > 1:
        raise InputError(f'{source} has {len(found)} columns named "{name}". Rename all but one.')
    return found[0]
