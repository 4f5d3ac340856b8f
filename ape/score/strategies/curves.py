"""Accuracy against the number of samples, read from one pool of independent samples.

Any n of them are as good as n fresh ones, so each estimate is unbiased and costs no call.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb
from statistics import fmean

from ape.score.strategies.trials import Trial
from ape.score.strategies.votes import count_votes, leaders

_SIZES = (1, 3, 5, 11, 25, 51, 101, 251, 501)
_MAX_WINDOWS = 32


@dataclass(frozen=True)
class Point:
    n: int
    score: float
    ceiling: float
    """pass@n."""


@dataclass(frozen=True)
class Curve:
    points: tuple[Point, ...]
    wrong_dominates: float
    """The share of questions whose commonest answer is wrong. More votes make those worse."""


def read_curve(trials: Sequence[Trial]) -> Curve:
    """The curve of a vote, or of best-of-n where the samples have ratings."""

    def score_at(n: int, trial: Trial) -> float:
        pool, scores = trial.pool, trial.sample_scores
        if n == len(scores):
            return trial.score
        if pool.ratings:
            return best_at(n, pool.ratings, scores)
        return vote_at(n, pool.ballots, scores)

    points = tuple(
        Point(
            n,
            fmean(score_at(n, trial) for trial in trials),
            fmean(pass_at(n, trial.sample_scores) for trial in trials),
        )
        for n in curve_sizes(len(trials[0].sample_scores))
    )
    return Curve(points, fmean(wrong_dominates(t.pool.ballots, t.sample_scores) for t in trials))


def curve_sizes(pool: int) -> list[int]:
    return [*(size for size in _SIZES if size < pool), pool]


def vote_at(n: int, ballots: Sequence[str], scores: Sequence[float]) -> float:
    """The expected score of a vote among `n` samples: the mean over windows round the pool."""
    pool = len(ballots)
    means = []
    for start in range(0, pool, -(-pool // _MAX_WINDOWS)):
        window = [(start + step) % pool for step in range(n)]
        means.append(fmean(scores[window[at]] for at in leaders([ballots[i] for i in window])))
    return fmean(means)


def best_at(n: int, ratings: Sequence[float], scores: Sequence[float]) -> float:
    """The expected score of the highest rated among `n` samples, over every such subset."""
    pool = len(ratings)
    best_first = sorted(range(pool), key=lambda at: -ratings[at])
    subsets = comb(pool, n)
    return sum(
        scores[at] * (comb(pool - 1 - rank, n - 1) / subsets) for rank, at in enumerate(best_first)
    )


def pass_at(n: int, scores: Sequence[float]) -> float:
    """pass@n (Chen et al. 2021): what a verifier that knew the scores would get."""
    return best_at(n, scores, scores)


def wrong_dominates(ballots: Sequence[str], scores: Sequence[float]) -> bool:
    """Whether a wrong answer, one that scores under a half, has more votes than any right one."""
    return bool(count_votes(ballots)) and all(scores[at] < 0.5 for at in leaders(ballots))
