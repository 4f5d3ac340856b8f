"""Keeping APE's own token limit from deciding a score: a reply that it cut is asked for again."""

import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ape.backends.base import Backend
from ape.backends.ledger import most_prompt_tokens
from ape.core.replies import Failure, Generation
from ape.core.requests import GenerateRequest, StopRule
from ape.programs.base import Advance

CEILING = 4096
BEGUN_CEILING = 128
"""For a prompt of APE's that begins the answer. The limit is a part of it, and is exported."""
_FIRST_STEP = 512
_SHORTEST_LOOP, _NEWS_IN_A_LOOP = 1500, 0.03


class Call(NamedTuple):
    request: GenerateRequest
    owner: Hashable
    """Calls of one owner need about the same room."""
    ceiling: int
    """The highest limit to try; 0 if the request's own is the user's choice."""
    rule: StopRule | None = None
    """A reply that this settles needs no more room."""


class Reply(NamedTuple):
    result: Generation | Failure
    max_tokens: int = 0
    """The limit that it was written under."""


@dataclass(frozen=True)
class SettledOrLooping:
    """Lets a local model give up a reply whose last two thirds only repeat the first."""

    rule: StopRule | None

    def settled(self, text: str) -> bool:
        return bool(self.rule and self.rule.settled(text)) or _loops(text)


class TokenLimits:
    """Remembers who needed more room, so that a prompt which reasons is not paid for twice."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._needed: dict[Hashable, int] = {}

    def generate(self, calls: Sequence[Call], advance: Advance | None = None) -> list[Reply]:
        needed = self._needed
        tries = [_Tries(call, needed.get(call.owner, 0) if needed else 0) for call in calls]
        waiting = tries
        while waiting := [one for one in waiting if one.prepare(self._backend)]:
            results = self._backend.generate([one.request for one in waiting], advance)
            for one, result in zip(waiting, results, strict=True):
                one.take(result)
            advance = None
        for one in tries:
            if 0 < one.cut_at < one.reply.max_tokens:
                needed[one.call.owner] = max(needed.get(one.call.owner, 0), one.reply.max_tokens)
        return [one.reply for one in tries]


class _Tries:
    """One call's way to a limit that is high enough for its reply and low enough for the server."""

    reply: Reply

    def __init__(self, call: Call, limit: int) -> None:
        self.call, self.request = call, call.request
        self._least = call.request.max_tokens
        self._most, self._next = call.ceiling, max(limit, self._least)
        self.cut_at = 0

    def prepare(self, backend: Backend) -> bool:
        """Set the next request, and say whether there is one."""
        first, limit, context = self.call.request, self._next, backend.context_tokens
        if limit > self._least and context and most_prompt_tokens(first.prompt) + limit > context:
            limit = max(min(limit, context - backend.count_tokens(first.prompt)), self._least)
        self.request = first
        if limit > self._least:
            rule = SettledOrLooping(first.stop_rule)
            self.request = replace(first, max_tokens=limit, stop_rule=rule)
        return limit > self.cut_at

    def take(self, result: Generation | Failure) -> None:
        limit, rule, self._next = self.request.max_tokens, self.call.rule, 0
        if isinstance(result, Failure) and result.prompt_at_fault and limit > self._least:
            # Some servers refuse a limit that their context cannot hold. That is APE's doing.
            self._most = self._next = max(limit // 2, self._least)
            return
        if isinstance(result, Generation) and result.finish_reason == "length":
            if self._most and rule and rule.settled(result.text):
                result = replace(result, finish_reason="settled")
            else:
                self.cut_at = limit
                self._next = min(_FIRST_STEP if limit < _FIRST_STEP else CEILING, self._most)
        elif isinstance(result, Generation) and limit > self._least and _gave_up(result):
            result, self.cut_at = replace(result, finish_reason="length"), limit
        self.reply = Reply(result, limit)


def _gave_up(reply: Generation) -> bool:
    return reply.finish_reason == "settled" and _loops(reply.text)


def _loops(text: str) -> bool:
    if len(text) < _SHORTEST_LOOP:
        return False
    whole = text.encode(errors="replace")
    news = len(zlib.compress(whole)) - len(zlib.compress(whole[: len(whole) // 3]))
    return news < _NEWS_IN_A_LOOP * len(whole) * 2 / 3
