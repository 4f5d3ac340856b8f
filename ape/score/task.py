"""What every scorer needs to know about the job at hand."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ape.backends.base import Backend
from ape.core.prompts import Layout, Prompt
from ape.core.replies import Usage
from ape.core.requests import PromptText
from ape.core.templates import check_slots, slots
from ape.score.grading import Metric

ASK_FOR_ANSWER = "Reply with the output only."
"""The last paragraph of the default template where the reply cannot be begun."""


@dataclass(frozen=True)
class Task:
    """One model, with the way that its prompts are laid out and its replies read."""

    backend: Backend
    layout: Layout
    metric: Metric
    decoding: Mapping[str, Any]
    """Keywords for `GenerateRequest`, apart from the seed."""
    multiline: bool = False
    """Whether an answer may run past its first line."""
    labels: tuple[str, ...] = ()
    variables: Collection[str] = ("input",)
    seed: int = 0
    judge: Callable[[], Backend] | None = None
    """Opens the judging model; unset, the model judges itself."""

    def prompt(self, text: str) -> Prompt:
        """A user's prompt. One that places the input itself, with `{input}`, runs as written."""
        if slots(text).isdisjoint(self.variables):
            return Prompt(text, layout=self.layout)
        check_slots(text, (), self.variables)
        return Prompt(text, layout=replace(self.layout, template=text))


def estimate_call(backend: Backend, prompt: PromptText, output_tokens: int) -> Usage:
    input_tokens = backend.count_tokens(prompt)
    return Usage(1, input_tokens, output_tokens, backend.cost_usd(input_tokens, output_tokens))


def without_ask_for_answer(template: str) -> str:
    """The template for a reply that reasons first, which must not be told to answer at once."""
    return template.removesuffix(f"\n\n{ASK_FOR_ANSWER}")
