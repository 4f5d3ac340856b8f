"""Grading every sample of a strategy, which shows what more or fewer of them would give."""

from collections.abc import Sequence
from dataclasses import dataclass

from ape.core.replies import Failure, Generation
from ape.score.cells import Cell
from ape.score.execution import grade_replies
from ape.score.strategies.scorer import Pool
from ape.score.task import Task


@dataclass(frozen=True)
class Trial:
    pool: Pool
    score: float
    sample_scores: Sequence[float]
    """Empty unless every sample was graded."""


def grade_pools(task: Task, pools: Sequence[Pool], *, every_sample: bool) -> list[Trial | Failure]:
    """Grade each pool's chosen answer, or all its answers; each distinct one only once."""

    def texts(pool: Pool) -> list[str]:
        samples = pool.samples if every_sample else [pool.samples[pool.chosen]]
        return [sample.answer.text for sample in samples]

    jobs = {(text, p.job[1]): p.job for p in pools if not p.failure for text in texts(p)}
    graded = grade_replies(task, list(jobs.values()), [Generation(text) for text, _ in jobs])
    cells = dict(zip(jobs, graded, strict=True))

    def to_trial(pool: Pool) -> Trial | Failure:
        own = [cells[text, pool.job[1]] for text in texts(pool)]
        for cell in own:
            if isinstance(cell, Failure):
                return cell
        scores = [cell.score for cell in own if isinstance(cell, Cell)]
        if every_sample:
            return Trial(pool, scores[pool.chosen], scores)
        return Trial(pool, scores[0], ())

    return [pool.failure or to_trial(pool) for pool in pools]
