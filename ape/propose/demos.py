"""Choosing examples to show."""

import random
from collections import Counter
from collections.abc import Sequence

from ape.core.examples import Example


def draw_demos(pool: Sequence[Example], count: int, rng: random.Random) -> tuple[Example, ...]:
    """A random draw that shows as many different answers as it can."""
    seen: Counter[str] = Counter()

    def repeats(example: Example) -> int:
        seen[example.output] += 1
        return seen[example.output]

    drawn = sorted(rng.sample(pool, len(pool)), key=repeats)[:count]
    return tuple(rng.sample(drawn, len(drawn)))
