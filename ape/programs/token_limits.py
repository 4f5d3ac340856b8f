"""Keeping APE's own token limit from deciding a score: a reply that it cut is asked for again."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from ape.backends.base import Backend
from ape.backends.ledger import most_prompt_tokens
from ape.core.replies import Failure, Generation
from ape.core.requests import GenerateRequest, StopRule
from ape.programs.base import Advance

CEILING = 4096
_STEPS = (512, CEILING)


@dataclass
class _Attempt:
    """A request at its latest limit, with the best reply so far."""

    request: GenerateRequest
    least: int
    most: float = math.inf
    """The context has no room for a higher limit."""
    reply: Generation | Failure | None = None
    cut_at: int = 0

    def take(self, reply: Generation | Failure, rule: StopRule | None) -> int | None:
        """Note the reply, and give the limit to ask again with, if any."""
        limit = self.request.max_tokens
        if isinstance(reply, Failure) and reply.prompt_at_fault and limit > self.least:
            # Some servers refuse a limit that their context cannot hold. That is APE's doing.
            self.most = max(limit // 2, self.least)
            return self.most if self.most > self.cut_at else None
        self.reply = reply
        if isinstance(reply, Failure) or reply.finish_reason != "length":
            return None
        if rule and rule.settled(reply.text):
            self.reply = replace(reply, finish_reason="settled")
            return None
        self.cut_at = limit
        higher = int(min(next((step for step in _STEPS if step > limit), limit), self.most))
        return higher if higher > limit else None


class TokenLimits:
    """Remembers who needed more room, so that a prompt which reasons is not paid for twice."""

    def __init__(self) -> None:
        self._needed: dict[Hashable, int] = {}

    def generate(
        self,
        backend: Backend,
        requests: Sequence[GenerateRequest],
        owners: Sequence[Hashable],
        advance: Advance | None,
        rules: Sequence[StopRule | None] = (),
        *,
        may_raise: bool,
    ) -> list[tuple[Generation | Failure, int]]:
        """Each request's last reply and limit. A reply that its rule has settled needs no more."""
        if not may_raise:
            limits = [request.max_tokens for request in requests]
            return list(zip(backend.generate(requests, advance), limits, strict=True))
        attempts = [_Attempt(request, request.max_tokens) for request in requests]
        wanted = {
            at: self._needed.get(owner, 0) if self._needed else 0 for at, owner in enumerate(owners)
        }
        while wanted:
            for at, limit in wanted.items():
                _set_limit(attempts[at], limit, backend)
            asked = [at for at in wanted if attempts[at].request.max_tokens > attempts[at].cut_at]
            replies = backend.generate([attempts[at].request for at in asked], advance)
            again = {
                at: attempts[at].take(reply, rules[at] if rules else None)
                for at, reply in zip(asked, replies, strict=True)
            }
            wanted, advance = {at: limit for at, limit in again.items() if limit}, None
        answers = []
        for owner, attempt in zip(owners, attempts, strict=True):
            assert attempt.reply is not None
            was_cut = (
                isinstance(attempt.reply, Generation) and attempt.reply.finish_reason == "length"
            )
            limit = attempt.cut_at if was_cut else attempt.request.max_tokens
            if attempt.cut_at and not was_cut:
                self._needed[owner] = max(self._needed.get(owner, 0), limit)
            answers.append((attempt.reply, limit))
        return answers


def _set_limit(attempt: _Attempt, limit: int, backend: Backend) -> None:
    if limit <= attempt.least == attempt.request.max_tokens:
        return
    prompt, context = attempt.request.prompt, backend.context_tokens
    if context and most_prompt_tokens(prompt) + limit > context:
        limit = min(limit, context - backend.count_tokens(prompt))
    attempt.request = replace(attempt.request, max_tokens=max(limit, attempt.least))
