"""What every program needs to know about the job at hand."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ape.backends.base import Backend
from ape.core.examples import Example
from ape.core.prompts import Layout, Prompt
from ape.core.text import without_reasoning
from ape.programs.precedents import Precedents
from ape.programs.token_limits import BEGUN_CEILING, CEILING, TokenLimits
from ape.score.answers import extract_answer
from ape.score.grading import Metric
from ape.score.text_metrics import TextMetric
from ape.score.tool_metric import ToolCallMetric

ASK_FOR_ANSWER = "\n\nReply with the output only."
"""The ending of APE's own layout where the reply cannot be begun."""
_PREAMBLE_TOKENS = 32
"""Extra room where the reply is not begun, and so may open with a label or a code fence."""
_SHORT_ANSWER = 32


@dataclass(frozen=True)
class Task:
    """One model, with the way that it is called and its replies are read."""

    backend: Backend
    layout: Layout
    """Of the prompts that APE writes."""
    metric: Metric
    call: Mapping[str, Any]
    """The call settings that the user chose, which hold for every prompt."""
    answer_tokens: int
    """Room for the longest right answer."""
    multiline: bool = False
    """Whether an answer may run past its first line."""
    labels: tuple[str, ...] = ()
    seed: int = 0
    judge: Callable[[], Backend] | None = None
    """Opens the judging model; unset, the model judges itself."""
    has_answers: bool = True

    @property
    def calls_tools(self) -> bool:
        return isinstance(self.metric, ToolCallMetric)

    @cached_property
    def limits(self) -> TokenLimits:
        return TokenLimits(self.backend)

    @cached_property
    def precedents(self) -> Precedents:
        return Precedents()

    @cached_property
    def wants_logprobs(self) -> bool:
        """They break ties, which are rare under partial credit. Long answers are dear to run."""
        is_all_or_nothing = isinstance(self.metric, TextMetric) and self.metric.name != "f1"
        return is_all_or_nothing or bool(self.labels) or self.answer_tokens <= _SHORT_ANSWER

    def decoding(self, prompt: Prompt, example: Example | None = None) -> dict[str, Any]:
        """Keywords for the prompt's first `GenerateRequest`, apart from the seed."""
        room = self.answer_tokens + (0 if prompt.begins_reply else _PREAMBLE_TOKENS)
        tools = {"tools": example.tools} if example and example.tools else {}
        return {"max_tokens": room, "stop": prompt.layout.stop, **self.call, **tools}

    def is_begun(self, prompt: Prompt) -> bool:
        """Whether the reply is one begun line. Then its first answer counts."""
        return prompt.begins_reply and "\n" in self.decoding(prompt)["stop"]

    def read(
        self, reply: str, prompt: Prompt, example: Example, *, is_extracted: bool = False
    ) -> str:
        """The answer that is graded. An extracted reply follows words such as "the answer is"."""
        if self.calls_tools:
            return reply.strip()
        if not self.has_answers:  # Its form may be just what the metric checks.
            return without_reasoning(reply).strip()
        if not isinstance(self.metric, TextMetric):
            return extract_answer(reply, self.multiline)
        return self.metric.read(
            reply, example, multiline=self.multiline, is_begun=is_extracted or self.is_begun(prompt)
        )

    def ceiling(self, prompt: Prompt) -> int:
        """How far the token limit may be raised for a reply that it cut."""
        if "max_tokens" in self.call:
            return 0
        return BEGUN_CEILING if prompt.layout.answers_at_once else CEILING
