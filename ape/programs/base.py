"""The unit of evaluation: one prompt, run on one example."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.replies import NO_USAGE, Failure, FinishReason, Usage

Job = tuple[Prompt, Example]
Advance = Callable[..., None]

Fault = Literal["rejected", "refused", "endless_thinking", "cut_off", "no_answer", "crashed"]
"""What a prompt brought on itself. It was rejected as too long or malformed; the model declined;
it never stopped thinking; the reply met the user's token limit or APE's ceiling; it hedged or
held no answer; or it made the user's program raise or hang."""


@dataclass(frozen=True, slots=True)
class Step:
    """One use of a named prompt by a user's program."""

    name: str
    inputs: tuple[tuple[str, str], ...] = ()
    output: str | None = None
    """None if the program took only the text, or if no reply came."""


@dataclass(frozen=True, slots=True)
class Rollout:
    score: float
    output: str = ""
    finish_reason: FinishReason = "end"
    logprob: float | None = None
    """The log-probability of the right answer, where the backend gives it."""
    feedback: str = ""
    """The metric's remark on a wrong answer, for reflection."""
    usage: Usage = NO_USAGE
    """The calls that it takes, cached or not."""
    max_tokens: int = 0
    """The token limit under which the reply was written."""
    fault: Fault | None = None
    grading: Usage = NO_USAGE
    """The part of `usage` that went to a judge."""
    answer: str = ""
    """What was read from the output, and graded."""
    steps: tuple[Step, ...] = ()
    trace: Any = field(default=None, compare=False)
    """An answer strategy's samples. They are not stored."""

    @property
    def serving(self) -> Usage:
        """What the answer costs where it is deployed, with no judge."""
        return self.usage + self.grading * -1


class Program(Protocol):
    lowest_score: float = 0.0
    """What a rollout gets if its prompt made it fail."""

    def run(self, jobs: Sequence[Job], *, full: bool, advance: Advance) -> list[Rollout | Failure]:
        """Run all jobs in one batch, calling `advance` about once a job.

        Unless `full`, an output may end as soon as its score is certain.
        """
        ...
