"""What a search found. These types are also the stored format of `result.json`."""

from dataclasses import dataclass
from typing import Literal

from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.replies import FinishReason, Usage

Verdict = Literal["better", "no_clear_difference", "worse"]


@dataclass(frozen=True, kw_only=True)
class Candidate(Prompt):
    """A prompt with its standing on the selection examples."""

    origin: str
    """Where it came from: `user`, `forward:NAME`, `reverse:NAME`, `resample`, ..."""
    score: float
    """The mean over `n` examples: 0 to 1, or a log-probability under that scorer."""
    n: int
    logprob: float | None = None
    """The mean log-probability of the right answer, where the backend gives it."""


@dataclass(frozen=True)
class Stage:
    """One step of the race."""

    name: str
    examples: int
    """How many examples each runner has been scored on by the end of the stage."""
    scores: tuple[tuple[int, float], ...]
    """Each runner's position in `candidates` and its running mean, best first."""
    usage: Usage
    """The search's spend so far, cached replies included."""


@dataclass(frozen=True)
class Outcome:
    """One held-out example, answered by the winner and by the baseline."""

    example: Example
    output: str
    score: float
    finish_reason: FinishReason
    baseline_output: str
    baseline_score: float


@dataclass(frozen=True)
class HeldOutTest:
    """The winner against the baseline, on examples that the search never saw."""

    n: int
    score: float | None
    """None, like the other figures, if no example could be scored."""
    baseline_score: float | None
    gain: float | None
    ci: tuple[float, float]
    """The 95% interval of the paired gain."""
    verdict: Verdict
    advice: str
    """What the verdict means and what to do, in a sentence or two."""


@dataclass(frozen=True, kw_only=True)
class Findings:
    status: Literal["complete", "budget_exhausted"]
    best: Candidate
    candidates: tuple[Candidate, ...]
    """Best first: those that raced furthest lead."""
    baseline: Prompt
    """The user's prompt, or no instruction."""
    test: HeldOutTest
    outcomes: tuple[Outcome, ...]
    stages: tuple[Stage, ...]
    usage: Usage
    """What this run paid for, over all its models; cached replies are free."""
    cached_calls: int
    failed_calls: int
    seconds: float
    model: str
    proposer: str
    metric: str
    scorer: str
    strategy: str = "direct"
    """How each question was answered. An export holds the prompt, not the strategy."""
    call: dict[str, float | int | list[str]]
    """The call settings that the prompt was evaluated with."""
    multiline: bool = True
    """Whether a whole reply was graded, or only the line that holds its answer."""
    notes: tuple[str, ...]
