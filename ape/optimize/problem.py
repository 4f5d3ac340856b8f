"""What a search is given: the problem, and the method to solve it with."""

from dataclasses import dataclass

from pydantic import Field

from ape.core.options import Options
from ape.core.prompts import Prompt
from ape.data.splits import Splits
from ape.optimize.racing import RaceOptions
from ape.propose.asking import Proposer
from ape.score.cells import Scorer
from ape.score.task import Task


class ResampleOptions(Options):
    """The paper's iterative Monte Carlo search: paraphrases of the best instructions."""

    rounds: int = Field(0, ge=0, le=100)
    parents: int = Field(3, ge=1)
    candidates: int = Field(12, ge=1)
    """Variants asked for in each round."""


class ReflectOptions(Options):
    """New instructions, written after a look at the leaders' mistakes."""

    rounds: int = Field(2, ge=0, le=100)
    """The most rounds; one that finds nothing better is the last."""
    candidates: int = Field(8, ge=1)
    mistakes: int = Field(4, ge=1)
    """How many wrong answers the proposer sees at once."""


class DemoOptions(Options):
    """Examples inside the prompt. They stay only if they beat the best prompt without any."""

    max: int = Field(8, ge=0)
    """The most demos in a prompt; 0 turns them off."""
    candidates: int = Field(6, ge=1)
    """How many sets of demos to try."""


@dataclass(frozen=True)
class Method:
    candidates: int
    race: RaceOptions
    resample: ResampleOptions
    reflect: ReflectOptions
    demos: DemoOptions


@dataclass(frozen=True)
class Problem:
    task: Task
    scorer: Scorer
    """Ranks the candidates."""
    tester: Scorer
    """Scores the held-out test, from 0 to 1."""
    proposer: Proposer
    splits: Splits
    baseline: Prompt
    """The user's prompt, or no instruction."""
    patient_tester: Scorer | None = None
    """Answers again, with more room, where APE's own token limit cut the baseline off."""
