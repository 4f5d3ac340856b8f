"""Accuracy against the number of samples, read from one set of independent samples.

Any n of them are as good as n fresh ones, so each estimate is unbiased and costs no call.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb, fsum
from statistics import fmean

from ape.programs.base import Rollout
from ape.programs.strategies.votes import count_votes, leaders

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


def read_curve(rollouts: Sequence[Rollout]) -> Curve | None:
    """The curve of a vote, or of best-of-n where the samples have ratings."""
    sets = [rollout.trace for rollout in rollouts if rollout.trace and rollout.trace.scores]
    if not sets:
        return None

    def point(n: int) -> Point:
        if n == len(sets[0].scores):
            scores = [drawn.scores[drawn.chosen] for drawn in sets]
        elif sets[0].ratings:
            scores = [best_at(n, drawn.ratings, drawn.scores) for drawn in sets]
        else:
            scores = [vote_at(n, drawn.ballots, drawn.scores) for drawn in sets]
        ceilings = [pass_at(n, drawn.scores) for drawn in sets]
        # A rejected prompt has no samples, and scores nothing however many are drawn.
        return Point(n, fsum(scores) / len(rollouts), fsum(ceilings) / len(rollouts))

    points = tuple(map(point, curve_sizes(len(sets[0].scores))))
    return Curve(points, fmean(wrong_dominates(drawn.ballots, drawn.scores) for drawn in sets))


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
