"""Whether the winner really beats the baseline."""

import math
from collections.abc import Sequence
from statistics import fmean, pvariance

from ape.core.results import HeldOutTest, Verdict
from ape.optimize.statistics import Z95, paired_interval

FEWEST_EXAMPLES = 10
_Z_POWER = 0.84
"""For an 80% chance that a larger test shows a gain of the size seen."""
_SMALLEST_GAIN = 0.02


def judge_gain(
    scores: Sequence[float], baseline: Sequence[float], rival: str, *, unchanged: bool = False
) -> HeldOutTest:
    """`rival` names the baseline in the advice; `unchanged` means that it won the search."""
    n = len(scores)
    keep = f"Keep {rival}"
    too_few = f"{n} held-out examples are too few for any verdict; it takes {FEWEST_EXAMPLES}."
    if not n:
        advice = f"{too_few} {keep}."
        return HeldOutTest(0, None, None, None, (-1.0, 1.0), "no_clear_difference", advice)
    gain, low, high = paired_interval(scores, baseline)
    verdict: Verdict = "no_clear_difference"
    if unchanged:
        low, high, advice = 0.0, 0.0, f"The search found nothing better. {keep}."
    elif n < FEWEST_EXAMPLES:
        advice = f"{too_few} {keep}, or add examples."
    elif low > 0:
        verdict, advice = "better", f"The new prompt beats {rival} on held-out examples. Use it."
    elif high < 0:
        verdict, advice = "worse", f"The new prompt does worse on held-out examples. {keep}."
    else:
        gaps = [ours - theirs for ours, theirs in zip(scores, baseline, strict=True)]
        advice = (
            f"The difference is within noise. {keep}. "
            f"About {_examples_to_settle(gaps):,} held-out examples would settle it."
        )
    return HeldOutTest(n, fmean(scores), fmean(baseline), gain, (low, high), verdict, advice)


def _examples_to_settle(gaps: Sequence[float]) -> int:
    gain = max(abs(fmean(gaps)), _SMALLEST_GAIN)
    needed = max((Z95 + _Z_POWER) ** 2 * pvariance([*gaps, 1, -1]) / gain**2, 1.5 * len(gaps))
    step = 10 ** (len(str(int(needed))) - 2)
    return int(math.ceil(needed / step) * step)
