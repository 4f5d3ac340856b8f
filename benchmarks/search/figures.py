"""Means over runs, written in points."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

from scipy.stats import t


def points(scores: Iterable[float]) -> str:
    return f"{100 * fmean(scores):.1f}"


def gain(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """The mean paired gap in points, with its 95% t interval over the runs."""
    gaps = [100 * (a - b) for a, b in zip(ours, theirs, strict=True)]
    if len(gaps) < 2:
        return f"{gaps[0]:+.1f}"
    mean = fmean(gaps)
    margin = t.ppf(0.975, len(gaps) - 1) * stdev(gaps) / math.sqrt(len(gaps))
    return f"{mean:+.1f} ({mean - margin:+.1f} to {mean + margin:+.1f})"
