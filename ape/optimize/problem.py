"""What a search is given."""

from collections.abc import Callable
from dataclasses import dataclass

from ape.core.prompts import Prompt
from ape.core.replies import Usage
from ape.data.splits import Splits
from ape.edits.editor import Editor
from ape.optimize.racing import RaceOptions
from ape.programs.base import Program
from ape.programs.task import Task
from ape.propose.demos import DemoProposer
from ape.propose.induction import InductionProposer
from ape.propose.reflection import ReflectionProposer
from ape.propose.resampling import ResampleProposer
from ape.propose.writer import Writer
from ape.score.objectives import MEAN, Objective


@dataclass(frozen=True)
class Guesses:
    """What things cost before any has been seen. Each holds only until a real cost is known."""

    racing: Callable[[Prompt], Usage]
    testing: Callable[[Prompt], Usage]
    grading: Usage
    proposal: Usage
    worst_request: Usage
    """What the last request has to reserve."""


@dataclass(frozen=True)
class Problem:
    task: Task
    splits: Splits
    program: Program
    """Ranks the candidates."""
    tester: Program
    """Scores the held-out test, from 0 to 1."""
    blank: Prompt
    """What a new instruction is put into."""
    baseline: Prompt
    """The user's prompt, or no instruction."""
    baseline_races: bool
    few_shot: Prompt | None
    """Random demos with no instruction. If set, the test also shows this and a constant answer."""
    usual_selection: int
    usual_test: int
    """How much of each part is used unless a budget says otherwise."""
    test_file_size: int
    """How many held-out examples the user brought; 0 if they are a part of the data."""
    objective: Objective = MEAN
    editors: tuple[Editor, ...] = ()
    """One for each of the user's prompts that is edited. The selection then ends with the pool."""
    examiner: Program | None = None
    """Takes the tester's place in the held-out test, with a second judge."""
    must_pass: int = 0
    """How many of the first selection examples must stay right."""
    margin: float | None = None
    """Set if the search is for a shorter prompt: how much worse that may be."""

    @property
    def ranks_by_probability(self) -> bool:
        return self.program is not self.tester


@dataclass(frozen=True)
class Method:
    writer: Writer
    induction: InductionProposer
    resampling: ResampleProposer
    reflection: ReflectionProposer
    demos: DemoProposer
    race: RaceOptions
    spends_budget: bool
    """Rounds go on while the budget lasts."""
    is_plain: bool
    """The best score wins."""
