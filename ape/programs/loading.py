"""From a scorer's name and an answer strategy to the program."""

from typing import Literal

from ape.backends.base import cannot_score
from ape.core.errors import InputError
from ape.programs.base import Program
from ape.programs.direct import DirectProgram
from ape.programs.labels import LabelProgram
from ape.programs.likelihood import LikelihoodProgram
from ape.programs.strategies.options import StrategyOptions
from ape.programs.strategies.program import StrategyProgram
from ape.programs.task import Task

ScorerName = Literal["accuracy", "logprob", "labels"]


def make_program(name: ScorerName, task: Task, strategy: StrategyOptions | None = None) -> Program:
    strategy = strategy or StrategyOptions()
    if name == "accuracy":
        direct = strategy.name == "direct"
        return DirectProgram(task) if direct else StrategyProgram(task, strategy)
    if strategy.name != "direct":
        raise InputError(
            f"The scorer {name} writes no answers, so it cannot follow the strategy "
            f"{strategy.name}. Use --set scorer=accuracy."
        )
    if not task.backend.supports("score"):
        raise cannot_score(task.backend)
    return LikelihoodProgram(task) if name == "logprob" else LabelProgram(task)
