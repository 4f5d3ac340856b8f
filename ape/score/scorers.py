"""From a scorer's name and an answer strategy to the scorer."""

from typing import Literal

from ape.backends.base import cannot_score
from ape.core.errors import InputError
from ape.score.cells import Scorer
from ape.score.execution import ExecutionScorer
from ape.score.labels import LabelScorer
from ape.score.likelihood import LikelihoodScorer
from ape.score.strategies.options import StrategyOptions
from ape.score.strategies.scorer import StrategyScorer
from ape.score.task import Task

ScorerName = Literal["accuracy", "logprob", "labels"]


def make_scorer(name: ScorerName, task: Task, strategy: StrategyOptions | None = None) -> Scorer:
    strategy = strategy or StrategyOptions()
    if name == "accuracy":
        direct = strategy.name == "direct"
        return ExecutionScorer(task) if direct else StrategyScorer(task, strategy)
    if strategy.name != "direct":
        raise InputError(
            f"The scorer {name} writes no answers, so it cannot follow the strategy "
            f"{strategy.name}. Use --set scorer=accuracy."
        )
    if not task.backend.supports("score"):
        raise cannot_score(task.backend)
    return LikelihoodScorer(task) if name == "logprob" else LabelScorer(task)
