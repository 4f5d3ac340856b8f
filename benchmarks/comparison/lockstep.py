"""Running many peer searches together, so that their few requests at a time make full batches.

The peers block on each call, and CAPO draws from global random state, so threads would not repeat.
Instead a search runs until it needs a reply that is not known, and starts over once that is.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ape.backends.base import Backend
from ape.core.replies import Generation
from ape.core.requests import GenerateRequest, Message, PromptText, as_chat
from ape.core.seeds import derive_seed
from ape.propose.options import ProposeOptions
from benchmarks.comparison.arena import Checkpoint, answered
from benchmarks.comparison.bench import Bench

PROPOSAL_TOKENS = 2000


class _Waiting(BaseException):
    """Not an Exception, which the peers would swallow."""


@dataclass
class _Desk:
    model: Backend
    known: dict[GenerateRequest, Generation] = field(default_factory=dict)
    wanted: dict[GenerateRequest, None] = field(default_factory=dict)

    def answer(self) -> None:
        requests, self.wanted = list(self.wanted), {}
        self.known.update(zip(requests, answered(self.model.generate(requests)), strict=True))


class _Billed(Backend):
    """Bills every request, as an API does, even one that was made before."""

    def __init__(self, desk: _Desk) -> None:
        self._desk, self.tokens, self.calls = desk, 0, 0

    def generate(self, requests: Sequence[GenerateRequest], on_result: Any = None) -> list[Any]:
        if unknown := [request for request in requests if request not in self._desk.known]:
            self._desk.wanted.update(dict.fromkeys(unknown))
            raise _Waiting
        replies = [self._desk.known[request] for request in requests]
        self.tokens += sum(reply.usage.tokens for reply in replies)
        self.calls += len(replies)
        return replies


class Account:
    """One peer search's two models, and what it has spent on them."""

    def __init__(self, name: str, target: _Desk, proposer: _Desk) -> None:
        self.target, self._proposer = _Billed(target), _Billed(proposer)
        self.ahead = _Billed(target)
        """For requests that the search is about to make one by one. It is billed then."""
        self.cut_off = self.unparsable = 0
        self._name, self._begins = name, proposer.model.supports("prefill")

    @property
    def tokens(self) -> int:
        return self.target.tokens + self._proposer.tokens

    @property
    def counts(self) -> dict[str, int]:
        calls = {"calls": self.target.calls, "proposals": self._proposer.calls}
        return calls | {"cut_off": self.cut_off, "unparsable": self.unparsable}

    def propose(self, questions: Sequence[PromptText], opening: str, closing: str) -> list[str]:
        """Sampled as APE's proposals are, and like them begun in the form that was asked for."""
        sampling, begins = ProposeOptions(), self._begins
        start = (Message("assistant", opening),) if begins else ()
        requests = [
            GenerateRequest(
                (*as_chat(question), *start),
                temperature=sampling.temperature,
                top_p=sampling.top_p,
                optional=("temperature", "top_p"),
                max_tokens=PROPOSAL_TOKENS,
                stop=(closing,) if begins else (),
                seed=derive_seed(self._name, self._proposer.calls + at),
            )
            for at, question in enumerate(questions)
        ]
        replies = self._proposer.generate(requests)
        self.cut_off += sum(reply.finish_reason == "length" for reply in replies)
        return [f"{opening}{reply.text}{closing}" if begins else reply.text for reply in replies]

    def propose_between(self, questions: Sequence[str], opening: str, closing: str) -> list[str]:
        """For a peer that takes whatever it gets where the marks are missing."""
        texts = self.propose(questions, opening, closing)
        self.unparsable += sum(closing not in text.partition(opening.strip())[2] for text in texts)
        return texts


PeerSearch = Callable[[Account], list[Checkpoint]]


def run_together(
    bench: Bench, searches: Mapping[str, PeerSearch]
) -> Iterator[tuple[str, list[Checkpoint], Account]]:
    """Each search's checkpoints and account, as it ends."""
    target, proposer = _Desk(bench.target), _Desk(bench.proposer)
    running = dict(searches)
    while running:
        for name, search in list(running.items()):
            try:
                checkpoints = search(account := Account(name, target, proposer))
            except _Waiting:
                continue
            del running[name]
            yield name, checkpoints, account
        # Proposals are long, so they wait until they can all share their steps.
        (target if target.wanted else proposer).answer()
