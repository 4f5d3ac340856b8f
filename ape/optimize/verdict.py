"""Whether the winner really beats the baseline."""

import math
from collections.abc import Sequence
from statistics import NormalDist

from ape.results.findings import HeldOutTest, Verdict
from ape.score.objectives import MEAN, Graded, Objective

FEWEST_EXAMPLES = 10
_FALSE_BETTER = 0.05
_Z_POWER = 0.84
"""For an 80% chance that a larger test shows a gain of the size seen."""
_SMALLEST_GAIN = 0.02


def judge_gain(
    ours: Sequence[Graded],
    theirs: Sequence[Graded],
    rival: str,
    *,
    objective: Objective = MEAN,
    unchanged: bool = False,
    look: int = 1,
    margin: float | None = None,
) -> HeldOutTest:
    """`rival` names the baseline in the advice; `unchanged` means that it won the search.
    With a `margin`, the new prompt is a shorter one, which has only to lose less than that.

    Each look at the same held-out examples may err half as often as the one before, so that all
    of them together give a false `better` at most 5% of the time.
    """
    n, risk = len(ours), _FALSE_BETTER / 2 ** min(look, 40)
    z, level = NormalDist().inv_cdf(1 - risk), 1 - 2 * risk
    keep, sought = f"Keep {rival}", "shorter that is as good" if margin else "better"
    use = "Use it, once you have approved what it leaves out." if margin else "Use it."
    too_few = f"{n} held-out examples are too few for any verdict; it takes {FEWEST_EXAMPLES}."
    verdict: Verdict = "no_clear_difference"
    if not n:
        advice = f"{too_few} {keep}."
        return HeldOutTest(0, None, None, None, (-1.0, 1.0), verdict, advice, look, level)
    gain, low, high = objective.gain(ours, theirs, z)
    if unchanged:
        low, high, advice = 0.0, 0.0, f"The search found nothing {sought}. {keep}."
    elif n < FEWEST_EXAMPLES:
        advice = f"{too_few} {keep}, or add examples."
    elif high >= 0 and (objection := objective.objection(ours)):
        advice = f"The new prompt will not do: {objection}. {keep}."
    elif low > 0:
        verdict, advice = "better", f"The new prompt beats {rival} on held-out examples. {use}"
    elif margin and low >= -margin:
        verdict = "as_good"
        advice = (
            f"The shorter prompt is within {100 * margin:g} points of {rival} on held-out "
            f"examples. {use}"
        )
    elif margin and high >= 0:
        advice = (
            f"The shorter prompt could be over {100 * margin:g} points worse. {keep}, or add "
            "examples."
        )
    elif high < 0:
        verdict, advice = "worse", f"The new prompt does worse on held-out examples. {keep}."
    else:
        needed = _examples_to_settle(n, gain, (high - low) / (2 * z), z)
        advice = (
            f"The difference is within noise. {keep}. "
            f"About {needed:,} held-out examples would settle it."
        )
    means = objective.value(ours), objective.value(theirs)
    return HeldOutTest(n, *means, gain, (low, high), verdict, advice, look, level, objective.name)


def _examples_to_settle(n: int, gain: float, error: float, z: float) -> int:
    needed = n * max(((z + _Z_POWER) * error / max(abs(gain), _SMALLEST_GAIN)) ** 2, 1.5)
    step = 10 ** (len(str(int(needed))) - 2)
    return int(math.ceil(needed / step) * step)
