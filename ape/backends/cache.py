"""A backend that pays for each distinct request once."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from pydantic import TypeAdapter

from ape.backends.base import Backend, OnResult, ReplyT
from ape.backends.cache_keys import cache_key, lacks_logprob
from ape.backends.ledger import Ledger
from ape.backends.store import ReplyStore
from ape.backends.wrapper import Call, RequestT, Wrapper
from ape.core.replies import Failure, Generation, Likelihood, Usage, field_values, total_usage
from ape.core.requests import GenerateRequest, Request, ScoreRequest

_GENERATION, _LIKELIHOOD = TypeAdapter(Generation), TypeAdapter(Likelihood)
_ONLY_THINKING = re.compile(r"\Z|\[THINK](?!.*\[/THINK])", re.DOTALL)


class CachedBackend(Wrapper):
    """Answers from `store` where it can, and stores each new reply as it arrives.

    A cached reply keeps the usage that it first had, so that a resumed search steers as before.
    With no store, or a model with no identity, it only merges the duplicates within a batch.
    """

    def __init__(
        self, inner: Backend, store: ReplyStore | None, ledger: Ledger | None = None
    ) -> None:
        super().__init__(inner)
        self._identity = inner.identity()
        self._store = None if self._identity is None else store
        self._priced = inner.cost_usd(1, 1) is not None
        self._ledger = ledger or Ledger()
        self._counted: set[bytes | int] = set()
        self.cached_calls = self.paid_calls = self.failed_calls = 0

    def _run(
        self, call: Call[RequestT, ReplyT], requests: Sequence[RequestT], deliver: OnResult[ReplyT]
    ) -> None:
        # A request that must be sampled afresh is filed under its position, so it has no twin.
        missing: dict[bytes | int, list[int]] = {}
        usages: dict[int, Usage] = {}

        def count(key: bytes | int, position: int, usage: Usage) -> None:
            """A request that comes again within a run is free, and so it counts once."""
            if key not in self._counted:
                usages[position] = usage
            if self._store is not None and isinstance(key, bytes):
                self._counted.add(key)

        for position, request in enumerate(requests):
            if _is_fresh_sample(request):
                missing[position] = [position]
                continue
            key = cache_key(self._identity, request)
            stored = self._look_up(key, request)
            if stored is None:
                missing.setdefault(key, []).append(position)
            else:
                self.cached_calls += 1
                count(key, position, stored.usage)
                deliver(position, cast(ReplyT, stored))
        keys = list(missing)

        def keep(index: int, reply: ReplyT | Failure) -> None:
            key = keys[index]
            positions = missing.pop(key, None)
            if positions is None:
                return
            if isinstance(reply, Failure):
                self.failed_calls += not reply.over_budget
            else:
                if self._store is not None and isinstance(key, bytes):
                    self._store.put(key, self.name, json.dumps(reply, default=field_values))
                self.paid_calls += 1
                count(key, positions[0], reply.usage)
                self.cached_calls += len(positions) - 1
            for position in positions:
                deliver(position, reply)

        if keys:
            replies = call([requests[positions[0]] for positions in missing.values()], keep)
            for index, reply in enumerate(replies):  # A user's backend need not call back.
                keep(index, reply)
        # Summed in the requests' order, so that rounding does not depend on the replies'.
        self._ledger.use(total_usage(usages[position] for position in sorted(usages)))

    def _look_up(self, key: bytes, request: Request) -> Generation | Likelihood | None:
        if self._store is None:
            return None
        reply: Generation | Likelihood | None
        if isinstance(request, ScoreRequest):
            reply = self._store.get(key, _LIKELIHOOD)
        else:
            reply = self._store.get(key, _GENERATION)
            if reply is None and lacks_logprob(self._identity, request):
                scored = replace(cast(GenerateRequest, request), scores_draft=True)
                return self._look_up(cache_key(self._identity, scored), scored)
            if reply and reply.finish_reason == "length" and _ONLY_THINKING.match(reply.text):
                self._store.remove(key)  # Version 1 took it for an answer.
                return None
        if reply and self._priced and not reply.usage.cost_usd:  # The price may be newer.
            cost = self.cost_usd(reply.usage.input_tokens, reply.usage.output_tokens)
            return replace(reply, usage=replace(reply.usage, cost_usd=cost))
        return reply


def _is_fresh_sample(request: Request) -> bool:
    if isinstance(request, ScoreRequest):
        return False
    return bool(request.temperature) and request.seed is None
