"""A backend that pays for each distinct request once."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import is_dataclass, replace
from typing import Any, cast

from ape.backends.base import Backend, OnResult, ReplyT
from ape.backends.store import ReplyStore
from ape.backends.wrapper import Call, RequestT, Wrapper
from ape.core.replies import Failure, Generation, Likelihood, Usage, field_values
from ape.core.requests import Request, ScoreRequest


def cache_key(identity: str | None, request: object) -> bytes:
    """A hash of the model's identity and of every field of the request."""
    return hashlib.sha256(_KEY_ENCODER.encode([identity, request]).encode()).digest()


def _describe(value: Any) -> object:
    if is_dataclass(value):
        kind = type(value)
        return [kind.__module__, kind.__qualname__, field_values(value)]
    if isinstance(value, frozenset):
        return sorted(value)
    raise TypeError(f"A {type(value).__name__} cannot be part of a cache key.")


_KEY_ENCODER = json.JSONEncoder(default=_describe, sort_keys=True)


class CachedBackend(Wrapper):
    """Answers from `store` where it can, and stores each new reply as it arrives.

    A cached reply keeps the usage that it first had, so that a resumed search plans as before.
    With no store, or a model with no identity, it only merges the duplicates within a batch.
    """

    def __init__(self, inner: Backend, store: ReplyStore | None) -> None:
        super().__init__(inner)
        self._identity = inner.identity()
        self._store = None if self._identity is None else store
        self._priced = inner.cost_usd(1, 1) is not None
        self.cached_calls = self.paid_calls = self.failed_calls = 0

    def _run(
        self, call: Call[RequestT, ReplyT], requests: Sequence[RequestT], deliver: OnResult[ReplyT]
    ) -> None:
        # A request that must be sampled afresh is filed under its position, so it has no twin.
        missing: dict[bytes | int, list[int]] = {}
        for position, request in enumerate(requests):
            if _is_fresh_sample(request):
                missing[position] = [position]
                continue
            key = cache_key(self._identity, request)
            stored = None if self._store is None else self._store.get(key)
            if stored is None:
                missing.setdefault(key, []).append(position)
            else:
                self.cached_calls += 1
                deliver(position, cast(ReplyT, self._decode(request, stored)))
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
                self.cached_calls += len(positions) - 1
            for position in positions:
                deliver(position, reply)

        if keys:
            replies = call([requests[positions[0]] for positions in missing.values()], keep)
            for index, reply in enumerate(replies):  # A user's backend need not call back.
                keep(index, reply)

    def _decode(self, request: Request, stored: str) -> Generation | Likelihood:
        values = json.loads(stored)
        usage = Usage(**values.pop("usage"))
        if self._priced and not usage.cost_usd:  # The price may have been given since.
            usage = replace(usage, cost_usd=self.cost_usd(usage.input_tokens, usage.output_tokens))
        kind = Likelihood if isinstance(request, ScoreRequest) else Generation
        return kind(**values, usage=usage)


def _is_fresh_sample(request: Request) -> bool:
    if isinstance(request, ScoreRequest):
        return False
    return bool(request.temperature) and request.seed is None
