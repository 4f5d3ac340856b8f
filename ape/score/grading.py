"""The interface of a metric."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ape.core.examples import Example
from ape.core.replies import NO_USAGE, Failure, Usage
from ape.core.requests import StopRule


@dataclass(frozen=True, slots=True)
class Grade:
    score: float
    """From 0 to 1."""
    feedback: str = ""
    usage: Usage = NO_USAGE
    has_answer: bool = True
    """False if the reply hedges, or holds nothing of the kind that was asked for."""


class Metric(Protocol):
    @property
    def name(self) -> str: ...

    def grade(self, answered: Sequence[tuple[str, Example]]) -> list[Grade | Failure]:
        """Grade (answer, example) pairs in one batch, so that a judge's calls run together."""
        ...

    def canonical(self, answer: str, example: Example) -> str:
        """The form in which two answers are equal, for votes. It never reads the gold answer."""
        return " ".join(answer.split())

    def stop_rule(self, example: Example) -> StopRule | None:
        """A rule that ends decoding once the score is certain, if the metric has one."""
        return None
