"""Charging a backend's calls to the run's ledger."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, runtime_checkable

from ape.backends.base import Backend, OnResult, ReplyT
from ape.backends.ledger import OVER_BUDGET, Hold, Ledger, most_prompt_tokens
from ape.backends.store import ReplyStore
from ape.backends.wrapper import Call, RequestT, Wrapper
from ape.core.errors import InputError
from ape.core.events import OnEvent, ignore_event
from ape.core.replies import Failure, Generation, Likelihood, Usage
from ape.core.requests import GenerateRequest, PromptText, Request, ScoreRequest, as_text


@dataclass(frozen=True)
class RunServices:
    """What a run lends to a backend."""

    ledger: Ledger = field(default_factory=Ledger)
    store: ReplyStore | None = None
    """Where the answers of probes are remembered."""
    on_event: OnEvent = ignore_event
    dry: bool = False
    """No call may be made."""


@runtime_checkable
class SelfMetering(Protocol):
    """A backend that charges the ledger itself, because only it sees its separate attempts."""

    def metered(self, services: RunServices) -> Backend: ...


def metered(backend: Backend, services: RunServices) -> Backend:
    if isinstance(backend, SelfMetering):
        return backend.metered(services)
    return MeteredBackend(backend, services.ledger)


class MeteredBackend(Wrapper):
    """Passes on as much of a batch as the caps have room for, then more as replies free room."""

    def __init__(self, inner: Backend, ledger: Ledger, batch_limit: int | None = None) -> None:
        super().__init__(inner)
        self._ledger, self._batch_limit = ledger, batch_limit
        self._billable = inner.cost_usd(1, 1) != 0

    def _run(
        self, call: Call[RequestT, ReplyT], requests: Sequence[RequestT], deliver: OnResult[ReplyT]
    ) -> None:
        holds: dict[int, Hold] = {}

        def reserve(worst: Usage) -> Hold | None:
            # Waiting while holding would wait on requests that are not yet sent.
            return self._ledger.reserve(worst, wait=not holds, billable=self._billable)

        try:
            for position, request in enumerate(requests):
                worst = self._worst(request)
                hold = None if len(holds) == self._batch_limit else reserve(worst)
                if hold is None and holds:
                    self._send(call, requests, holds, deliver)
                    hold = reserve(worst)
                if hold is None:
                    deliver(position, OVER_BUDGET)
                else:
                    holds[position] = hold
            if holds:
                self._send(call, requests, holds, deliver)
        finally:
            for hold in holds.values():
                self._ledger.forfeit(hold)

    def _send(
        self,
        call: Call[RequestT, ReplyT],
        requests: Sequence[RequestT],
        holds: dict[int, Hold],
        deliver: OnResult[ReplyT],
    ) -> None:
        """Run the held requests as one batch, taking each out of `holds` as it is answered."""
        positions = list(holds)

        def settle(index: int, reply: ReplyT | Failure) -> None:
            position = positions[index]
            hold = holds.pop(position, None)
            if hold is None:
                return
            if isinstance(reply, Failure):
                lost = hold.worst if self._billable else Usage(calls=1)
                self._ledger.settle(hold, lost, wasted=True)
            else:
                reply = replace(reply, usage=self._usage(requests[position], reply))
                self._ledger.settle(hold, reply.usage)
            deliver(position, reply)

        replies = call([requests[position] for position in positions], settle)
        if len(replies) != len(positions):
            raise InputError(
                f"{self.name} gave {len(replies)} replies to {len(positions)} requests. "
                "A backend returns one reply for each request, in order."
            )
        for index, reply in enumerate(replies):  # A user's backend need not call back.
            if not isinstance(reply, Generation | Likelihood | Failure):
                raise InputError(
                    f"{self.name} returned a {type(reply).__name__}. "
                    "Wrap each reply, as in ape.Generation(text)."
                )
            settle(index, reply)

    def _worst(self, request: Request) -> Usage:
        input_tokens = self._input_tokens(request, self._most_tokens)
        output_tokens = 0 if isinstance(request, ScoreRequest) else request.max_tokens
        return Usage(1, input_tokens, output_tokens, self.cost_usd(input_tokens, output_tokens))

    def _most_tokens(self, prompt: PromptText) -> int:
        bound = most_prompt_tokens(prompt)
        if self._ledger.caps.tokens is None and not self._billable:
            return bound  # Nothing depends on it, so spare the tokeniser.
        return max(bound, self.count_tokens(prompt))  # A template may add a long system message.

    def _input_tokens(self, request: Request, count: Callable[[PromptText], int]) -> int:
        if isinstance(request, GenerateRequest):
            return count(request.prompt) + len((request.tools + request.json_schema).encode())
        if isinstance(request, ScoreRequest):
            return count(request.prompt) + len(request.continuation.encode(errors="replace"))
        return count(as_text(self.inner._ask_for_gap(request).prompt))

    def _usage(self, request: Request, reply: Generation | Likelihood) -> Usage:
        """The reply's usage, with whatever the backend left out worked out here."""
        usage = reply.usage
        if not usage.tokens:
            written = 0
            if isinstance(reply, Generation) and not isinstance(request, ScoreRequest):
                written = min(self.count_tokens(reply.text), request.max_tokens)
            usage = Usage(usage.calls, self._input_tokens(request, self.count_tokens), written)
        cost = reply.usage.cost_usd or self.cost_usd(usage.input_tokens, usage.output_tokens)
        return replace(usage, calls=usage.calls or 1, cost_usd=cost)
