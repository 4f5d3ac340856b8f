"""The long beginnings that requests share, which a provider's cache bills at a fraction."""

import re
import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ape.core.requests import GenerateRequest, as_chat

SHORTEST = 2000
"""In characters. No provider caches under 512 tokens."""
_SLACK = 0.1
"""A prefix that is no more than this longer than another is not worth a write of its own."""
_WRITE = 1.3
"""What a write costs more than a read, in tokens that are read and not sent in full."""
_WARM_SECONDS = 240
_MOST_KEPT = 512
_NEXT = "\0"


@dataclass(frozen=True)
class Group:
    positions: list[int]
    message: int
    characters: int
    """Where in which message the prefix ends."""
    is_warm: bool
    """It was sent lately. Otherwise one request has to write it before the others can read it."""


class Prefixes:
    """Remembers where it cut, since a cache finds only a prefix that ends at the same place."""

    def __init__(self) -> None:
        self._sent: dict[str, float] = {}

    def groups(self, requests: Sequence[GenerateRequest]) -> Iterator[Group]:
        texts = {at: text for at, r in enumerate(requests) if len(text := _flat(r)) >= SHORTEST}
        order = sorted(texts, key=texts.__getitem__)
        for members, shared in _runs([texts[at] for at in order], SHORTEST):
            first, now = texts[order[members[0]]], time.monotonic()
            known = max((p for p in self._sent if shared.startswith(p)), key=len, default="")
            prefix = _tidy(shared)
            if len(members) == 1 or len(known) >= (1 - _SLACK) * len(prefix):
                prefix = known
            ends = [found.start() for found in re.finditer(_NEXT, first)]
            if len(prefix) < SHORTEST or len(prefix) <= ends[0] + 1:
                continue
            is_warm = now - self._sent.pop(prefix, -_WARM_SECONDS) < _WARM_SECONDS
            self._sent[prefix] = now
            if len(self._sent) > _MOST_KEPT:
                del self._sent[next(iter(self._sent))]
            message = bisect_right(ends, len(prefix) - 1) - 1
            positions = sorted(order[member] for member in members)
            yield Group(positions, message, len(prefix) - ends[message] - 1, is_warm)


def _flat(request: GenerateRequest) -> str:
    """Tools come before the messages in what is cached."""
    parts = (request.tools + request.json_schema, *(m.content for m in as_chat(request.prompt)))
    return _NEXT.join(part.replace(_NEXT, " ") for part in parts) + _NEXT


def _runs(texts: Sequence[str], least: int, start: int = 0) -> Iterator[tuple[list[int], str]]:
    """The sorted texts in groups, each with what it shares. A group that shares more than the rest
    of its run goes apart, if reading that much more pays for a write of its own."""
    at = 0
    while at < len(texts):
        head, end = texts[at][:least], at + 1
        while end < len(texts) and len(head) == least and texts[end].startswith(head):
            end += 1
        shared = _common_start(texts[at], texts[end - 1])
        rest = list(range(start + at, start + end))
        if len(rest) > 2:
            inner = _runs(texts[at:end], int(len(shared) * (1 + _SLACK)) + 1, start + at)
            apart = [
                (members, longer)
                for members, longer in inner
                if len(members) * (len(longer) - len(shared)) > _WRITE * len(longer)
            ]
            yield from apart
            rest = sorted(set(rest).difference(*(members for members, _ in apart)))
        if rest:
            yield rest, shared
        at = end


def _common_start(first: str, second: str) -> str:
    places = range(len(first))
    return first[: bisect_right(places, False, key=lambda at: first[: at + 1] != second[: at + 1])]


def _tidy(shared: str) -> str:
    """Back to the end of a message if one is near, or else of a line or a word."""
    for mark, is_kept in ((_NEXT, False), ("\n", True), (" ", False)):
        if (end := shared.rfind(mark)) >= (1 - _SLACK) * len(shared):
            return shared[: end + is_kept]
    return shared
