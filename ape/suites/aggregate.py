"""One figure for many tasks."""

from collections.abc import Callable, Sequence
from statistics import fmean, quantiles

from ape.core.seeds import derive_rng

FEWEST_TASKS = 4
"""Below this, resampling the tasks says nothing."""
_RESAMPLES = 1000


def interquartile_mean(values: Sequence[float]) -> float:
    """The mean of the middle half. A value that straddles a quartile counts in part."""
    return fmean(sorted([*values] * 4)[len(values) : 3 * len(values)])


def bootstrap_interval(
    statistic: Callable[..., float], *columns: Sequence[float]
) -> tuple[float, float]:
    """The 95% percentile interval of `statistic`, drawing the same tasks from every column."""
    rng, tasks = derive_rng("bootstrap"), range(len(columns[0]))
    draws = (rng.choices(tasks, k=len(tasks)) for _ in range(_RESAMPLES))
    figures = [statistic(*([column[at] for at in draw] for column in columns)) for draw in draws]
    cuts = quantiles(figures, n=40, method="inclusive")
    return cuts[0], cuts[-1]


def tally(ours: Sequence[float], theirs: Sequence[float], par: float = 0.0) -> tuple[int, int, int]:
    """Wins, ties and losses, where a gap of up to `par` is a tie."""
    gaps = [a - b for a, b in zip(ours, theirs, strict=True)]
    wins, losses = (sum(sign * gap > par + 1e-9 for gap in gaps) for sign in (1, -1))
    return wins, len(gaps) - wins - losses, losses
