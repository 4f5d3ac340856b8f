"""Self-consistency (Wang et al. 2022): the answer that most samples give wins."""

import random
from collections import Counter
from collections.abc import Sequence


def count_votes(ballots: Sequence[str]) -> Counter[str]:
    """An empty ballot is a sample with no answer in it, and abstains."""
    return Counter(ballot for ballot in ballots if ballot)


def leaders(ballots: Sequence[str]) -> list[int]:
    """The first sample of each answer that has the most votes."""
    counts = count_votes(ballots)
    most = max(counts.values(), default=0)
    first = {ballot: at for at, ballot in reversed(list(enumerate(ballots)))}
    return [first[ballot] for ballot, count in counts.items() if count == most] or [0]


def vote(ballots: Sequence[str], rng: random.Random) -> int:
    """The position of a sample that gives the winning answer. Ties are broken at random."""
    return rng.choice(leaders(ballots))


def lead(ballots: Sequence[str]) -> int:
    """By how many votes the leading answer is ahead of the next."""
    first, second, *_ = [count for _, count in count_votes(ballots).most_common(2)] + [0, 0]
    return first - second
