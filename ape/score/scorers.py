"""From the name of a scorer to the scorer."""

from typing import Literal

from ape.backends.base import cannot_score
from ape.score.cells import Scorer
from ape.score.execution import ExecutionScorer
from ape.score.likelihood import LikelihoodScorer
from ape.score.task import Task

ScorerName = Literal["accuracy", "logprob"]


def make_scorer(name: ScorerName, task: Task) -> Scorer:
    if name == "accuracy":
        return ExecutionScorer(task)
    if not task.backend.supports("score"):
        raise cannot_score(task.backend)
    return LikelihoodScorer(task)
