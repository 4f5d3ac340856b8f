"""What a search may still spend."""

from collections.abc import Sequence
from typing import TypeVar

from ape.backends.ledger import Ledger
from ape.core.errors import RunError
from ape.core.replies import NO_USAGE, Failure, Generation, Usage, total_usage
from ape.score.cells import Cell

PaidT = TypeVar("PaidT", Cell, Generation)


class OutOfBudget(Exception):
    """The next step does not fit. The search ends with the best prompt so far."""


class Allowance:
    """Counts cached replies as spent, so that a resumed search takes the same path."""

    def __init__(self, ledger: Ledger, slack: Usage = NO_USAGE) -> None:
        """`slack` is never planned for. It absorbs the first retries and a server's probes."""
        self._ledger, self._slack = ledger, slack
        self._wasted_before = ledger.wasted
        self.used = NO_USAGE
        self.reserved = NO_USAGE
        """Kept back for the held-out test."""

    def affords(self, cost: Usage) -> bool:
        """Whether `cost` fits if nothing is wasted, so that a killed run keeps its plan."""
        return self._ledger.caps.admit(self.used + self.reserved + cost + self._slack)

    def needed_for(self, cost: Usage) -> Usage:
        """The caps that would afford `cost` from the start."""
        return cost + self._slack

    @property
    def is_capped(self) -> bool:
        caps = self._ledger.caps
        return any(cap is not None for cap in (caps.calls, caps.tokens, caps.usd))

    def require(self, cost: Usage) -> None:
        """Raise unless `cost` also fits beside the waste so far, and more at the same rate."""
        wasted, ahead = self._ledger.wasted, self.reserved + cost
        lately = wasted + self._wasted_before * -1
        if lately.calls > self._slack.calls and self.used.calls:
            wasted += lately * (ahead.calls / self.used.calls)
        if not (self.affords(cost) and self._ledger.caps.admit(self.used + ahead + wasted)):
            raise OutOfBudget

    def record(self, replies: Sequence[PaidT | Failure]) -> None:
        """Count a batch. Raises if a cap refused part of it, or in an outage."""
        self.used += total_usage(r.usage for r in replies if not isinstance(r, Failure))
        failures = [reply for reply in replies if isinstance(reply, Failure)]
        if any(failure.over_budget for failure in failures):
            raise OutOfBudget
        failures = [failure for failure in failures if not failure.prompt_at_fault]
        if len(failures) > max(len(replies) / 2, 2):
            raise RunError(
                f"{len(failures)} of {len(replies)} requests failed: {failures[-1].reason} "
                "Run the same command again to go on from here."
            )
