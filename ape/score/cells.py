"""The unit of evaluation: one prompt on one example."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.replies import NO_USAGE, Failure, FinishReason, Usage

Job = tuple[Prompt, Example]


@dataclass(frozen=True, slots=True)
class Cell:
    score: float
    output: str = ""
    finish_reason: FinishReason = "end"
    logprob: float | None = None
    """The log-probability of the right answer, where the backend gives it."""
    feedback: str = ""
    """The metric's remark on a wrong answer, for reflection."""
    usage: Usage = NO_USAGE
    """Every call behind this cell, cached or not."""


class Scorer(Protocol):
    def score(
        self, jobs: Sequence[Job], *, full: bool, advance: Callable[..., None]
    ) -> list[Cell | Failure]:
        """Score all jobs in one batch, calling `advance` about once a job.

        Unless `full`, an output may end as soon as its score is certain.
        """
        ...

    def estimate(self, job: Job) -> Usage:
        """What the job is expected to cost. Makes no call."""
        ...
