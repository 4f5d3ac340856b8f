"""A user's own function as a metric."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from ape.core.errors import InputError, RunError
from ape.core.examples import Example
from ape.core.replies import Failure
from ape.core.user_code import import_function
from ape.score.grading import Grade, Metric

_CONTRACT = (
    "A metric is a function (answer, expected) or (answer, expected, example) "
    "that returns a score from 0 to 1, or (score, feedback)."
)


class FunctionMetric(Metric):
    """Calls the function once for each accepted answer and keeps the best score."""

    def __init__(self, function: Callable[..., Any], name: str = "") -> None:
        self._function = function
        self._name = name or str(getattr(function, "__name__", type(function).__name__))
        signature = inspect.signature(function)
        self._takes_example = "example" in signature.parameters
        try:
            signature.bind("", "", **({"example": None} if self._takes_example else {}))
        except TypeError:
            raise InputError(
                f"The metric {self._name} has the wrong parameters. {_CONTRACT}"
            ) from None

    @property
    def name(self) -> str:
        return self._name

    def grade(self, answered: Sequence[tuple[str, Example]]) -> list[Grade | Failure]:
        return [
            max(
                (self._call(answer, gold or None, example) for gold in example.answers),
                key=lambda g: g.score,
            )
            for answer, example in answered
        ]

    def _call(self, answer: str, expected: str | None, example: Example) -> Grade:
        extra = {"example": example} if self._takes_example else {}
        try:
            result = self._function(answer, expected, **extra)
        except Exception as error:
            # Leaving the example out instead would favour the prompts whose answers crash it.
            raise RunError(
                f"The metric {self._name} raised {error!r} on the answer {answer[:80]!r}. "
                "Make it return 0 for an answer that it cannot read."
            ) from error
        score, feedback = result if isinstance(result, tuple) and len(result) == 2 else (result, "")
        if not (hasattr(score, "__float__") and 0 <= float(score) <= 1):
            raise InputError(f"The metric {self._name} returned {result!r:.80}. {_CONTRACT}")
        return Grade(float(score), str(feedback or ""))


def import_metric(spec: str) -> FunctionMetric:
    return FunctionMetric(import_function(spec, "metric", _CONTRACT), spec)
