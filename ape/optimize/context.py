"""Checking that prompts fit the model's context, before any of them is sent."""

from collections.abc import Sequence
from heapq import nlargest

from ape.core.errors import InputError
from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.score.task import Task


class ContextCheck:
    def __init__(self, task: Task, examples: Sequence[Example]) -> None:
        self._task = task
        count = task.backend.count_tokens
        known = examples if task.backend.context_tokens else ()
        self._longest = nlargest(3, known, key=lambda example: count(example.input))

    def excess(self, prompt: Prompt) -> int:
        """How many tokens too long the prompt is, with the longest input and a full reply."""
        backend = self._task.backend
        if backend.context_tokens is None:
            return 0
        longest = max(backend.count_tokens(prompt.for_example(e)) for e in self._longest)
        reply: int = self._task.decoding["max_tokens"]
        return max(longest + reply - backend.context_tokens, 0)

    def require(self, prompt: Prompt) -> None:
        if excess := self.excess(prompt):
            backend = self._task.backend
            raise InputError(
                f"The prompt is longer than the context of {backend.name} "
                f"({backend.context_tokens:,} tokens): with its reply it is {excess:,} over, for "
                f'the input that begins "{self._longest[0].input[:40]}". Shorten the prompt or '
                "that example, lower call.max_tokens, or choose a model with a longer context."
            )
