"""What `ape.evaluate` found. These types are also the stored format of `eval.json`."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from ape.core.examples import Example
from ape.core.replies import Usage
from ape.programs.base import Fault, Step
from ape.programs.strategies.curves import Curve
from ape.score.health import Health

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Difference:
    """A row against the first, example by example."""

    gain: float
    ci: tuple[float, float]
    noise: bool
    """The interval holds zero, or the gain is inside either row's gap between two seeds."""


@dataclass(frozen=True, kw_only=True)
class Row:
    label: str
    """What sets this row apart from the others."""
    prompt: str
    model: str
    strategy: str
    call: dict[str, Any]
    """The call settings in force."""
    score: float
    ci: tuple[float, float]
    n: int
    usage: Usage
    """What answering the `n` examples takes, cached or not. Grading is left out."""
    difference: Difference | None
    seed_gap: float | None
    """How far the score moved under a second seed; None unless the row samples."""
    frontier: bool
    """No other row is as good and as cheap, and better in one of the two."""
    health: Health
    faults: dict[Fault, int]
    """What the prompt brought on itself, such as refusals, and on how many examples."""
    samples: float
    """The mean number of samples drawn for a question."""
    curve: Curve | None
    scores: tuple[float | None, ...] = field(repr=False)
    """In the examples' order, like the fields below. None where the example failed in any row."""
    outputs: tuple[str | None, ...] = field(repr=False)
    """The chosen answer."""
    reasonings: tuple[str | None, ...] = field(repr=False)
    """The chain of thought before it, or empty."""
    ballots: tuple[tuple[str, ...] | None, ...] = field(repr=False)
    """Every sample's normalised answer, in the order drawn."""
    steps: tuple[tuple[Step, ...] | None, ...] = field(default=(), repr=False)
    """A program's traces; empty for a single prompt."""


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    status: Literal["complete", "budget_exhausted"]
    rows: tuple[Row, ...]
    metric: str
    cost_unit: Literal["usd", "tokens"]
    """What the frontier weighs the score against."""
    shortfalls: tuple[str, ...]
    """Why the run does not meet `fail_under`; empty if it does."""
    usage: Usage
    """What this run paid for, grading and second seeds included; cached replies are free."""
    cached_calls: int
    failed_calls: int
    notes: tuple[str, ...]
    examples: tuple[Example, ...] = field(repr=False)
    folder: Path | None
    version: int = FORMAT_VERSION

    @property
    def passed(self) -> bool:
        return not self.shortfalls

    def summary(self) -> dict[str, Any]:
        """All but the values for each example: what `--json` prints."""
        rows = [_shown_fields(row) for row in self.rows]
        return _shown_fields(self) | {"rows": rows, "passed": self.passed}


def _shown_fields(value: Row | Evaluation) -> dict[str, Any]:
    return {entry.name: getattr(value, entry.name) for entry in fields(value) if entry.repr}
