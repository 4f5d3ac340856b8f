"""Which questions get the next samples, when the votes share one budget.

Like Adaptive-Consistency (Aggarwal et al. 2023), a question stops once its vote is clear. We
judge that by the leader's margin instead of a Beta posterior, and raise the margin asked of all
questions one step at a time, so that a budget which runs out was spent on the closest votes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ape.programs.strategies.votes import lead


@dataclass(frozen=True)
class AdaptiveRule:
    budget: int
    """Samples for all questions together; at least one for each."""
    max_samples: int
    """The most that one question may take."""
    margin: int
    """A vote is settled once its leader is this far ahead."""

    def next_round(self, ballots: Sequence[Sequence[str]]) -> dict[int, int]:
        """How many more samples to draw for which questions. Empty when all is done."""
        drawn = [len(votes) for votes in ballots]
        if not all(drawn):
            return {at: 1 for at, count in enumerate(drawn) if not count}
        leads = {at: lead(ballots[at]) for at, n in enumerate(drawn) if n < self.max_samples}
        left = self.budget - sum(drawn)
        wanted = self._margin_to_ask(list(leads.values()), left)
        # Of two votes with the same lead, the longer one has more dissent and is less safe.
        closest_first = sorted(leads, key=lambda at: (leads[at], -drawn[at]))
        plan = {}
        for at in closest_first:
            # Fewer samples than this could not reach the margin, so they go out together.
            count = min(wanted - leads[at], self.max_samples - drawn[at], left)
            if count > 0:
                plan[at] = count
                left -= count
        return plan

    def _margin_to_ask(self, leads: Sequence[int], left: int) -> int:
        """The widest margin that half of what is left can pay for, and at least the next one.

        Looking ahead makes fewer, fuller batches; the other half is kept for the close votes.
        """
        wanted = min(leads, default=0) + 1
        while wanted < self.margin and 2 * sum(max(wanted + 1 - n, 0) for n in leads) <= left:
            wanted += 1
        return min(wanted, self.margin)
