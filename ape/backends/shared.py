"""One run's model, lent to the runs inside it."""

from collections.abc import Sequence

from ape.backends.base import OnResult, ReplyT
from ape.backends.wrapper import Call, RequestT, Wrapper
from ape.core.replies import Failure


class BudgetSpent(Exception):
    """The outer run's budget has no room for the next request."""


class SharedModel(Wrapper):
    """Only the outer run caps it and caches its replies.

    An inner search that met a cap would end early with its best prompt so far, which is not a
    benchmark's protocol. So a refused request stops it, and a larger budget takes it up again.
    """

    def identity(self) -> None:
        return None

    def _run(
        self, call: Call[RequestT, ReplyT], requests: Sequence[RequestT], deliver: OnResult[ReplyT]
    ) -> None:
        if any(isinstance(r, Failure) and r.over_budget for r in call(requests, deliver)):
            raise BudgetSpent
