"""What a search found. These types are also the stored format of `result.json`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ape.backends.ledger import BudgetOptions
from ape.backends.remote.routes import RouteName
from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.replies import FinishReason, Usage
from ape.programs.base import Fault, Step
from ape.score.objectives import LabelFigures

FORMAT_VERSION = 2

Verdict = Literal["better", "as_good", "no_clear_difference", "worse"]
Ending = Literal["budget_spent", "perfect", "no_more_gains", "rounds_done"]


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

    def as_prompt(self) -> Prompt:
        return Prompt(self.instruction, self.demos, self.layout, self.turns, self.named)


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
    steps: tuple[Step, ...] = ()
    baseline_steps: tuple[Step, ...] = ()
    """A program's traces."""


@dataclass(frozen=True)
class Change:
    """One difference between the user's call and the winner."""

    kind: Literal["remove", "replace", "add", "begin", "demos"]
    """`begin` begins the model's reply."""
    before: str
    after: str
    """Both are empty for a change to the call and not to its text."""
    section: str
    reason: str
    checked: int
    """How many training examples ran with it and without it. None of them suggested it."""
    fixed: tuple[str, ...]
    broke: tuple[str, ...]
    """The inputs among those."""
    needs_approval: bool = False
    """It was dropped or reworded for length, and may hold a rule that no example tests."""
    prompt: str = ""
    """Which of a program's prompts it is in."""


@dataclass(frozen=True)
class Source:
    """The user's prompt in the form that it came in, with its keep markers."""

    name: str
    before: str
    after: str


@dataclass(frozen=True)
class HeldOutTest:
    """The winner against the baseline, on examples that the search never saw."""

    n: int
    score: float | None
    """None, like the other figures, if no example could be scored."""
    baseline_score: float | None
    gain: float | None
    ci: tuple[float, float]
    """The interval of the paired gain."""
    verdict: Verdict
    advice: str
    """What the verdict means and what to do, in a sentence or two."""
    look: int = 1
    """How many verdicts these examples have given, this one included."""
    level: float = 0.95
    """The interval's confidence, which rises with each look."""
    objective: str = "mean"
    """What the scores are."""
    form_gain: float | None = None
    content_gain: float | None = None
    """The mean score's gain where a side's reply held no clear answer, and where both did."""
    labels: dict[str, LabelFigures] = field(default_factory=dict)
    baseline_labels: dict[str, LabelFigures] = field(default_factory=dict)
    """In a label task: each side's precision and recall."""
    faults: dict[Fault, int] = field(default_factory=dict)
    baseline_faults: dict[Fault, int] = field(default_factory=dict)
    """What each side brought on itself, such as refusals, and on how many examples."""
    references: dict[str, float] = field(default_factory=dict)
    """With no prompt of the user's: the scores of `commonest_answer` and `random_demos`.
    Beside a winner that retrieves its demos: that of `best_static`."""
    reply_length: float | None = None
    baseline_reply_length: float | None = None
    """The mean, in characters."""
    per_thousand: Usage | None = None
    baseline_per_thousand: Usage | None = None
    """What each side spends on a thousand inputs like these."""


@dataclass(frozen=True, kw_only=True)
class Findings:
    status: Literal["complete", "budget_exhausted"]
    """`budget_exhausted` if a cap cut short the first race or the test, or refused a request."""
    ending: Ending
    """Why the search stopped."""
    best: Candidate
    candidates: tuple[Candidate, ...]
    """Best first: those that raced furthest lead."""
    baseline: Prompt
    """The user's prompt, or no instruction."""
    changes: tuple[Change, ...] = ()
    """The winner's edits, with those to the user's own lines first."""
    sources: dict[str, Source] = field(default_factory=dict)
    """Each prompt that the search edited, by its name. That is empty unless it is a program's."""
    static: Candidate | None = None
    """If the winner retrieves its demos: the best prompt that does not."""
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
    verdict_judge: str = ""
    """The model that graded the held-out test, if it is not the search's judge."""
    scorer: str
    strategy: str = "direct"
    """How each question was answered. An export holds the prompt, not the strategy."""
    call: dict[str, Any]
    """Every field of the winner's requests but the model, the messages and the seed. For a
    program: those of each prompt by its name, with its model."""
    form: Literal["messages", "messages_without_system", "text"] = "messages"
    """How the prompt was sent. A server with no system role got that text before the input."""
    protocol: RouteName = "chat"
    """The API that `call` and the messages, which are in the form of OpenAI's chat, went to."""
    multiline: bool = True
    """Whether a whole reply was graded, or only the line that holds its answer."""
    inferred_input: str = ""
    """The column that was taken for the input, if the user named none."""
    notes: tuple[str, ...]
    budget: BudgetOptions = field(default_factory=BudgetOptions)
    """The caps that the user gave."""
    leg: int = 1
    """1, and one more each time that a larger budget took the search further."""
    version: int = FORMAT_VERSION

    @property
    def source(self) -> Source | None:
        """Set if the search edited a single prompt."""
        return self.sources.get("")
