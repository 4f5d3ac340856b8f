"""The one place where (instruction, demos, input) becomes what a model reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ape.core.errors import InputError
from ape.core.examples import Example
from ape.core.requests import Message, PromptText, as_messages, as_text
from ape.core.templates import fill, slots


@dataclass(frozen=True)
class Layout:
    """The fixed parts of a prompt, which a search leaves alone."""

    template: str = "Instruction: {instruction}\n\n{demos}\n\nInput: {input}"
    """A paragraph whose only slot is an empty instruction, demos or input is left out."""
    demo: str = "Input: {input}\nOutput: {output}"
    reply_start: str = "Output:"
    """Begins the model's reply; empty where the backend cannot do that. May hold {instruction}."""
    system: str = ""
    chat: bool = True
    """False sends raw text, as the paper did."""

    @property
    def begins_reply(self) -> bool:
        """Whether the model goes on from the prompt's last words instead of starting afresh."""
        return bool(self.reply_start) or not self.chat

    def format_demos(self, demos: Sequence[Example]) -> str:
        return "\n\n".join(
            fill(self.demo, {**dict(demo.fields), "input": demo.input, "output": demo.output})
            for demo in demos
        )

    def continuation(self, answer: str) -> str:
        """`answer` as it follows a rendered prompt, which never ends in a space."""
        return f" {answer}" if self.begins_reply else answer


@dataclass(frozen=True)
class Prompt:
    """An instruction with its demos and layout: all that is needed to run it on a new input."""

    instruction: str
    demos: tuple[Example, ...] = ()
    layout: Layout = Layout()

    def for_example(self, example: Example) -> PromptText:
        """Exactly what the model is sent. Scoring, testing and export all come through here."""
        values = {**dict(example.fields), "input": example.input, **self._own_values}
        body = "\n\n".join(
            fill(paragraph, values)
            for paragraph in self.layout.template.split("\n\n")
            if not _is_vacant(paragraph, values)
        )
        turns = [Message("system", self.layout.system)] if self.layout.system else []
        turns.append(Message("user", body))
        if self.layout.reply_start:
            start = self.layout.reply_start.replace("{instruction}", self.instruction)
            turns.append(Message("assistant", start.rstrip(" ")))
        return tuple(turns) if self.layout.chat else as_text(tuple(turns)).rstrip(" ")

    def render(self, input: str | Mapping[str, str] = "") -> str:
        """The prompt for a new input, as plain text. Several variables come as a mapping."""
        return as_text(self.for_example(self._new_example(input)))

    def messages(self, input: str | Mapping[str, str] = "") -> list[dict[str, str]]:
        """The prompt for a new input, as OpenAI messages."""
        return as_messages(self.for_example(self._new_example(input)))

    @cached_property
    def _own_values(self) -> dict[str, str]:
        return {"instruction": self.instruction, "demos": self.layout.format_demos(self.demos)}

    def _new_example(self, input: str | Mapping[str, str]) -> Example:
        fields = {} if isinstance(input, str) else dict(input)
        missing = slots(self.layout.template) - {*_OPTIONAL_SLOTS, *fields}
        if missing:
            raise InputError(f"This prompt needs a mapping with: {', '.join(sorted(missing))}.")
        text = input if isinstance(input, str) else join_fields(fields)
        return Example(text, "", fields=tuple(fields.items()))


_OPTIONAL_SLOTS = frozenset({"instruction", "demos", "input"})


def _is_vacant(paragraph: str, values: Mapping[str, str]) -> bool:
    names = slots(paragraph)
    return len(names) == 1 and names <= _OPTIONAL_SLOTS and not any(values[n] for n in names)


def join_fields(fields: Mapping[str, str]) -> str:
    """The text of `{input}` for an input with named parts."""
    if len(fields) == 1:
        return next(iter(fields.values()))
    return "\n".join(f"{name}: {value}" for name, value in fields.items())
