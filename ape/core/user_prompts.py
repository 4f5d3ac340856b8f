"""From the prompt that a user wrote to the call that they make with it, with nothing added."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from ape.core.errors import InputError
from ape.core.keeping import without_markers
from ape.core.prompts import OTHER_INPUTS, Layout, Prompt, other_inputs, with_instruction
from ape.core.requests import Message, as_text
from ape.core.templates import Slot, fill, parse, rename_slots, slots

UserPrompt = str | tuple[Message, ...]

_ALIKE = 0.75


@dataclass(frozen=True)
class Columns:
    """The names that a prompt's variables can have."""

    named: tuple[str, ...] = ()
    """The inputs that the user named."""
    inferred: str = ""
    """The name of the one input, where APE chose it."""
    unused: tuple[str, ...] = ()
    """The data's other columns, apart from the answer."""

    def variable(self, name: str) -> str | None:
        """The slot that `name` stands for, in any letter case."""
        known = {"input": "input", self.inferred.casefold(): "input"}
        known |= {column.casefold(): column for column in self.named}
        return name if name in self.named else known.get(name.casefold())

    def placed(self, text: str) -> frozenset[str]:
        """The inputs that a text places."""
        return frozenset(filter(None, (self.variable(slot.name) for slot in _slots(text))))

    def unknown(self, slot: Slot) -> InputError:
        inputs = ", ".join(self.named) or self.inferred or "input"
        others = f" Other columns, for --input: {', '.join(self.unused[:30])}." * bool(self.unused)
        return InputError(
            f"The variable {slot.spelling} matches no input column. Input columns: {inputs}."
            f"{others} Write \\{slot.spelling} if it is plain text."
        )


def as_written(written: UserPrompt, columns: Columns, layout: Layout) -> Prompt:
    """`layout` holds only what the user set; without a template of theirs, its own is empty."""
    is_text = isinstance(written, str)
    sent = unmarked(written)
    given = (Message("system", sent),) if isinstance(sent, str) else sent
    text = "\n\n".join(message.content for message in given)
    turns = [Message(role, as_template(part, columns)) for role, part in given]
    placed = frozenset().union(*(slots(turn.content) for turn in turns))
    if is_text and layout.template and not placed:
        return Prompt(fill(turns[0].content, {}), layout=layout)
    fields = dict.fromkeys(columns.named or ["input"], "")
    if is_text and layout.template and other_inputs(fields, placed):
        whole = with_instruction(layout.template, turns[0].content)
        return Prompt(text, layout=layout, turns=(Message("user", whole),))
    if other_inputs(fields, placed | slots(layout.system)):
        turns = [*(turns if text else ()), Message("user", f"{{{OTHER_INPUTS}}}")]
    elif is_text:
        turns = [Message("user", turns[0].content)]
    return Prompt(text, layout=layout, turns=tuple(turns))


def unmarked(written: UserPrompt) -> UserPrompt:
    if isinstance(written, str):
        return without_markers(written)
    return tuple(Message(role, without_markers(part)) for role, part in written)


def variables_of(written: UserPrompt) -> tuple[str, ...]:
    """Of a program's prompt, in which every name in braces is one."""
    return tuple(sorted(slots(as_text(written))))


def as_template(text: str, columns: Columns) -> str:
    _check_variables(text, columns)
    return rename_slots(text, lambda slot: columns.variable(slot.name))


def unfilled_braces(written: UserPrompt, columns: Columns) -> list[str]:
    """What looks like a variable but is sent as text."""
    texts = [written] if isinstance(written, str) else [turn.content for turn in written]
    found = (slot for text in texts for slot in _slots(text) if not columns.variable(slot.name))
    return list(dict.fromkeys(slot.spelling for slot in found))


def _check_variables(text: str, columns: Columns) -> None:
    """An unknown `{name}` is text, unless it is all but the name of a column."""
    names = [
        name.casefold() for name in (*columns.named, columns.inferred, *columns.unused, "input")
    ]
    for slot in _slots(text):
        is_variable = slot.is_doubled or get_close_matches(slot.name.casefold(), names, 1, _ALIKE)
        if is_variable and not columns.variable(slot.name):
            raise columns.unknown(slot)


def _slots(text: str) -> Sequence[Slot]:
    return [piece for piece in parse(text) if isinstance(piece, Slot)]
