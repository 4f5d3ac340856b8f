"""The prompts that ask a model for an instruction. None of them hints at any one task.

`friend`, `reverse`, `professor` and `RESAMPLE` are the experiment parameters of Zhou et al.,
"Large Language Models Are Human-Level Prompt Engineers" (2023), Table 5.
"""

from typing import Literal, Self

from pydantic import model_validator

from ape.core.options import Options
from ape.core.prompts import Layout
from ape.core.templates import Slot, check_slots, parse, slots

Mode = Literal["forward", "reverse"]


class Wording(Options):
    """A request for an instruction, and how its reply becomes one."""

    template: str
    reply_start: str = ""
    """Begins the proposer's reply, where its backend allows that."""
    lead: str = ""
    """Goes before the begun reply's continuation, to make an order of it."""
    story: tuple[str, ...] = ()
    """Words of the template's own tale. A gap's fill ends before the clause that takes it up."""


class MetaPrompt(Wording):
    """The template shows {demos}. In reverse mode it also has {instruction}: the gap to fill."""

    name: str = "custom"
    demo: str = Layout.demo
    """One demo, with {input} and {output}."""

    @property
    def mode(self) -> Mode:
        return "reverse" if "instruction" in slots(self.template) else "forward"

    @model_validator(mode="after")
    def _check_templates(self) -> Self:
        check_slots(self.template, {"demos"}, {"instruction"})
        check_slots(self.demo, {"output"}, {"input"})
        if sum(isinstance(p, Slot) and p.name == "instruction" for p in parse(self.template)) > 1:
            raise ValueError("the template may have only one {instruction} gap.")
        return self


_PAIRS = (
    "The friend read the instruction and wrote an output for every one of the inputs.\n"
    "Here are the input-output pairs:\n\n{demos}"
)

BUILT_IN = {
    meta.name: meta
    for meta in (
        MetaPrompt(
            name="friend",
            template=f"I gave a friend an instruction and five inputs. {_PAIRS}",
            reply_start="The instruction was to",
        ),
        MetaPrompt(
            name="relation",
            template="{demos}\n\nWhat relates each output to its input?",
            reply_start="In each pair, the output is the",
            lead="Write the",
        ),
        MetaPrompt(
            name="rule",
            template=(
                "These examples all come from one task:\n\n{demos}\n\n"
                "Work out how each output is made from its input. "
                "Then describe the task so that someone could do it for any new input."
            ),
            reply_start="The task is to",
        ),
        MetaPrompt(
            name="order",
            template=(
                "{demos}\n\nWrite a short, specific instruction that would make someone give "
                "exactly these outputs."
            ),
            reply_start='Instruction: "',
        ),
        MetaPrompt(
            name="reverse",
            template=f"I instructed my friend to {{instruction}}. {_PAIRS}",
            story=("friend", "instruction", "input-output", "every one of the"),
        ),
        MetaPrompt(
            name="professor",
            template=(
                "Professor Smith was given the following instructions: {instruction}\n"
                "Here are the Professor's responses:\n\n{demos}"
            ),
            demo="Q: {input}\nA: {output}",
            story=("professor", "instruction"),
        ),
    )
}

DEFAULTS: dict[Mode, tuple[str, ...]] = {
    # `relation` is right most often on small models, so it has two turns.
    "forward": ("relation", "friend", "order", "relation", "rule"),
    "reverse": ("reverse",),
}

RESAMPLE = Wording(
    template=(
        "Generate a variation of the following instruction while keeping the semantic meaning."
        "\n\nInput: {instruction}"
    ),
    reply_start="Output:",
)

REFLECT = Wording(
    template=(
        "A model was given this instruction:\n{instruction}\n\n"
        "It got these examples wrong:\n\n{mistakes}\n\n"
        "Work out what the instruction fails to say, and write a better one. "
        "State the rule and the form of the output. Do not quote the examples."
    ),
    reply_start='A better instruction is: "',
)
