"""The one place where a prompt and an input become what a model reads."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from ape.core.errors import InputError
from ape.core.examples import Example
from ape.core.requests import (
    Message,
    PromptText,
    as_chat,
    as_messages,
    as_prompt,
    as_text,
    transcript,
)
from ape.core.retrieval import Index
from ape.core.templates import Slot, escape, fill, parse, slots

OTHER_INPUTS = "other inputs"
"""The slot for the inputs that a user's own messages do not place."""
_OPTIONAL_SLOTS = frozenset({"instruction", "demos", "input"})

NewInput = str | Mapping[str, str] | Sequence[Mapping[str, str]]
"""Text, several variables by name, or a conversation."""
DemoForm = Literal["inline", "turns", "written"]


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
    ending: str = ""
    """Ends the user's message, in place of a reply that cannot be begun. May hold {instruction}."""
    stop: tuple[str, ...] = ()
    """Ends a begun reply, unless the call has stops of its own."""
    answers_at_once: bool = False
    """The reply gets room for an answer, but not for reasoning before it."""
    demo_form: DemoForm = "inline"
    """Text before the input, chat turns, or already written into the user's own text."""
    nearest: int = 0
    """If set, an input gets only this many of the demos: those most like it."""

    def format_demos(self, demos: Sequence[Example]) -> str:
        return "\n\n".join(
            fill(self.demo, {**dict(demo.fields), "input": demo.input, "output": demo.output})
            for demo in demos
        )


@dataclass(frozen=True)
class NamedPrompt:
    """One of a program's prompts. It is only text, so that a file can hold all of it."""

    name: str
    written: PromptText
    sources: tuple[Example, ...] = ()
    """The examples whose runs gave the demos in its text."""
    has_settings: bool = field(default=False, compare=False)
    """It is called otherwise than the run's other prompts."""


@dataclass(frozen=True)
class Prompt:
    """All that is needed to turn a new input into a call's messages; or a program's prompts."""

    instruction: str
    """The whole text, without demos."""
    demos: tuple[Example, ...] = ()
    layout: Layout = Layout()
    turns: tuple[Message, ...] = ()
    """A user's own messages, as templates. They take the place of the layout's template."""
    named: tuple[NamedPrompt, ...] = ()
    """If set, the instruction and the demos only sum these up."""

    @staticmethod
    def of_program(named: Iterable[NamedPrompt]) -> "Prompt":
        parts = tuple(named)
        text = "\n\n".join(f"[{part.name}]\n{as_text(part.written)}" for part in parts)
        demos = tuple(example for part in parts for example in part.sources)
        return Prompt(text, demos, Layout("", reply_start="", demo_form="written"), named=parts)

    @property
    def prompts(self) -> dict[str, str | list[dict[str, str]]]:
        """A program's prompts by name, each as text or messages, as it was given."""
        return {
            part.name: part.written if isinstance(part.written, str) else as_messages(part.written)
            for part in self.named
        }

    def __hash__(self) -> int:
        # Tables look a prompt up for every rollout, and it may hold thousands of demos.
        return hash((self.instruction, len(self.demos), self.demos[:8], self.layout))

    @property
    def begins_reply(self) -> bool:
        """Whether the model goes on from the prompt's last words instead of starting afresh."""
        ends_in_reply = bool(self.turns) and self.turns[-1].role == "assistant"
        return bool(self.layout.reply_start) or not self.layout.chat or ends_in_reply

    @cached_property
    def variables(self) -> frozenset[str]:
        """The inputs that it places by name."""
        own = [slots(turn.content) for turn in self.turns]
        laid_out = () if self.turns else slots(self.layout.template) - {"instruction", "demos"}
        return slots(self.layout.system).union(laid_out, *own) - {OTHER_INPUTS}

    def continuation(self, answer: str) -> str:
        """`answer` as it follows the rendered prompt, which never ends in a space."""
        return f" {answer}" if self.begins_reply else answer

    def for_example(self, example: Example) -> PromptText:
        """Exactly what the model is sent. Scoring, testing and export all come through here."""
        layout, inputs = self.layout, {"input": example.input, **dict(example.fields)}
        asked = replace(example, input=example.turns[-1].content) if example.turns else example
        turns = self._as_written(asked) if self.turns else self._laid_out(asked)
        if example.turns:
            turns = _after_history(turns, example.turns[:-1])
        if layout.system:
            own = [turns.pop(0).content] if turns[0].role == "system" else []
            turns.insert(0, Message("system", "\n\n".join([fill(layout.system, inputs), *own])))
        if layout.ending:
            ending = layout.ending.replace("{instruction}", self.instruction)
            turns[-1] = Message(turns[-1].role, turns[-1].content + ending)
        if layout.reply_start:
            start = layout.reply_start.replace("{instruction}", self.instruction).rstrip(" ")
            own = [turns.pop().content] if turns[-1].role == "assistant" else []
            turns.append(Message("assistant", " ".join([*own, start])))
        return tuple(turns) if layout.chat else as_text(tuple(turns)).rstrip(" ")

    def render(self, input: NewInput = "") -> str:
        """The call for a new input, as plain text."""
        return as_text(self.for_example(self._new_example(input)))

    def messages(self, input: NewInput = "") -> list[dict[str, str]]:
        """The call for a new input, as OpenAI messages."""
        return as_messages(self.for_example(self._new_example(input)))

    def _laid_out(self, example: Example) -> list[Message]:
        values = {**dict(example.fields), "input": example.input}
        values |= {"instruction": self.instruction, "demos": self._demo_text(example)}
        paragraphs = (p for p in self.layout.template.split("\n\n") if not _is_vacant(p, values))
        return [Message("user", "\n\n".join(fill(paragraph, values) for paragraph in paragraphs))]

    def _as_written(self, example: Example) -> list[Message]:
        values = self._values(example)
        turns = [Message(role, fill(text, values)) for role, text in self.turns]
        if not self.demos or self.layout.demo_form == "written":
            return turns
        last = max(at for at, turn in enumerate(turns) if turn.role != "assistant")
        if self.layout.demo_form == "turns":
            return [*turns[:last], *self._demo_turns, *turns[last:]]
        role, text = turns[last]
        turns[last] = Message(role, f"{self._demo_text(example)}\n\n{text}")
        return turns

    def _values(self, example: Example) -> dict[str, str]:
        fields = dict(example.fields)
        rest = join_fields(other_inputs(fields, self.variables)) if fields else example.input
        return {OTHER_INPUTS: rest, "input": example.input, **fields}

    def demos_for(self, example: Example) -> Sequence[Example]:
        """Retrieved ones end with the nearest. An example that is scored never gets itself."""
        if not self.layout.nearest:
            return self.demos
        found = (
            self.demos[at] for at in self._index.nearest(example.input, 2 * self.layout.nearest)
        )
        others = [demo for demo in found if not example.output or _question(demo) != example.input]
        return others[: self.layout.nearest][::-1]

    def _demo_text(self, example: Example) -> str:
        if self.layout.nearest:
            return self.layout.format_demos(self.demos_for(example))
        return self._fixed_demo_text

    @cached_property
    def _fixed_demo_text(self) -> str:
        return self.layout.format_demos(self.demos)

    @cached_property
    def _demo_turns(self) -> list[Message]:
        turns, start = [], self.layout.reply_start.rstrip(" ")
        for demo in self.demos:
            question = fill(self.turns[-1].content, self._values(demo)) + self.layout.ending
            answer = f"{start} {demo.output}" if start else demo.output
            turns += [Message("user", question), Message("assistant", answer)]
        return turns

    @cached_property
    def _index(self) -> Index:
        return Index([demo.input for demo in self.demos])

    def _new_example(self, input: NewInput) -> Example:
        if self.named:
            raise InputError("A program makes its own calls. Its texts are in `.prompts`.")
        if not isinstance(input, str | Mapping):
            turns = as_chat(as_prompt(input))
            return Example(transcript(turns), "", turns=turns)
        fields = {} if isinstance(input, str) else dict(input)
        missing = self.variables - {"input", *fields}
        if missing:
            raise InputError(f"This prompt needs a mapping with: {', '.join(sorted(missing))}.")
        places_others = any(OTHER_INPUTS in slots(turn.content) for turn in self.turns)
        if fields and places_others and not other_inputs(fields, self.variables):
            raise InputError(
                f"This prompt needs its other inputs too, not only: {', '.join(fields)}."
            )
        text = input if isinstance(input, str) else join_fields(fields)
        return Example(text, "", fields=tuple(fields.items()))


def _question(example: Example) -> str:
    return example.turns[-1].content if example.turns else example.input


def _after_history(turns: list[Message], history: Sequence[Message]) -> list[Message]:
    """A conversation's earlier turns go before the last question, and its system text first."""
    last = max(at for at, turn in enumerate(turns) if turn.role != "assistant")
    turns = [*turns[:last], *(turn for turn in history if turn.role != "system"), *turns[last:]]
    if system := [turn.content for turn in history if turn.role == "system"]:
        own = [turns.pop(0).content] if turns[0].role == "system" else []
        turns.insert(0, Message("system", "\n\n".join([*own, *system])))
    return turns


def _is_vacant(paragraph: str, values: Mapping[str, str]) -> bool:
    names = slots(paragraph)
    return len(names) == 1 and names <= _OPTIONAL_SLOTS and not any(values[n] for n in names)


def with_instruction(template: str, instruction: str) -> str:
    """A layout's template with no demos, and another template in the instruction's place."""
    fixed = {"instruction": instruction, "demos": ""}

    def spelt(piece: str | Slot) -> str:
        return escape(piece) if isinstance(piece, str) else fixed.get(piece.name, piece.spelling)

    kept = (p for p in template.split("\n\n") if not _is_vacant(p, {**fixed, "input": "any"}))
    return "\n\n".join("".join(map(spelt, parse(paragraph))) for paragraph in kept)


def other_inputs(fields: Mapping[str, str], placed: Collection[str]) -> dict[str, str]:
    """The fields that are not placed. `{input}` places them all, unless it is one's own name."""
    if "input" in placed and "input" not in fields:
        return {}
    return {name: value for name, value in fields.items() if name not in placed}


def join_fields(fields: Mapping[str, str]) -> str:
    """The text of `{input}` for an input with named parts."""
    if len(fields) == 1:
        return next(iter(fields.values()))
    return "\n".join(f"{name}: {value}" for name, value in fields.items())
