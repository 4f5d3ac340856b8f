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
        self.used = NO_USAGE
        self.reserved = NO_USAGE
        """Kept back for the held-out test."""

    def affords(self, cost: Usage) -> bool:
        caps, planned = self._ledger.caps, self.used + self.reserved + cost
        return all(
            (caps.calls is None or total.calls <= caps.calls)
            and (caps.tokens is None or total.tokens <= caps.tokens)
            and (caps.usd is None or (total.cost_usd or 0) <= caps.usd)
            for total in (planned + self._slack, planned + self._ledger.wasted)
        )

    def needed_for(self, cost: Usage) -> Usage:
        """The caps that would afford `cost` from the start."""
        return cost + self._slack

    @property
    def is_capped(self) -> bool:
        caps = self._ledger.caps
        return any(cap is not None for cap in (caps.calls, caps.tokens, caps.usd))

    def require(self, cost: Usage) -> None:
        if not self.affords(cost):
            raise OutOfBudget

    def record(self, replies: Sequence[PaidT | Failure]) -> None:
        """Count a batch. Raises if a cap refused part of it, or if most of it failed."""
        self.used += total_usage(r.usage for r in replies if not isinstance(r, Failure))
        failures = [reply for reply in replies if isinstance(reply, Failure)]
        if any(failure.over_budget for failure in failures):
            raise OutOfBudget
        if len(failures) > max(len(replies) / 2, 2):
            raise RunError(
                f"{len(failures)} of {len(replies)} requests failed: {failures[-1].reason} "
                "Run the same command again to go on from here."
            )
