"""The base of backends that add behaviour to another one."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ape.backends.base import Backend, Feature, OnResult, ReplyT
from ape.core.replies import Failure, Generation, Likelihood, Usage
from ape.core.requests import GenerateRequest, InfillRequest, PromptText, Request, ScoreRequest

RequestT = TypeVar("RequestT", bound=Request)
Call = Callable[[Sequence[RequestT], OnResult[ReplyT]], Sequence[ReplyT | Failure]]
"""A backend's `generate`, `score` or `infill`."""


class Wrapper(Backend):
    """Forwards everything to `inner`, with all three kinds of call passing through `_run`."""

    def __init__(self, inner: Backend) -> None:
        self.inner = inner
        self.name = inner.name

    @abstractmethod
    def _run(
        self, call: Call[RequestT, ReplyT], requests: Sequence[RequestT], deliver: OnResult[ReplyT]
    ) -> None:
        """Deliver exactly one reply for each request."""

    def generate(
        self, requests: Sequence[GenerateRequest], on_result: OnResult[Generation] | None = None
    ) -> Sequence[Generation | Failure]:
        return self._collect(self.inner.generate, requests, on_result)

    def score(
        self, requests: Sequence[ScoreRequest], on_result: OnResult[Likelihood] | None = None
    ) -> Sequence[Likelihood | Failure]:
        return self._collect(self.inner.score, requests, on_result)

    def infill(
        self, requests: Sequence[InfillRequest], on_result: OnResult[Generation] | None = None
    ) -> Sequence[Generation | Failure]:
        return self._collect(self.inner.infill, requests, on_result)

    @property
    def context_tokens(self) -> int | None:  # type: ignore[override]
        return self.inner.context_tokens

    def supports(self, feature: Feature) -> bool:
        return self.inner.supports(feature)

    def identity(self) -> str | None:
        return self.inner.identity()

    def count_tokens(self, prompt: PromptText) -> int:
        return self.inner.count_tokens(prompt)

    def cost_usd(self, input_tokens: int, output_tokens: int) -> float | None:
        return self.inner.cost_usd(input_tokens, output_tokens)

    def usual_usage(self, input_tokens: int, output_tokens: int, shared: int = 0) -> Usage:
        return self.inner.usual_usage(input_tokens, output_tokens, shared)

    @property
    def protocol(self) -> str:  # type: ignore[override]
        return self.inner.protocol

    def describe(self, request: GenerateRequest) -> dict[str, Any]:
        return self.inner.describe(request)

    def _collect(
        self,
        call: Call[RequestT, ReplyT],
        requests: Sequence[RequestT],
        on_result: OnResult[ReplyT] | None,
    ) -> list[ReplyT | Failure]:
        replies: dict[int, ReplyT | Failure] = {}

        def deliver(position: int, reply: ReplyT | Failure) -> None:
            replies[position] = reply
            if on_result is not None:
                on_result(position, reply)

        if requests:
            self._run(call, requests, deliver)
        return [replies[position] for position in range(len(requests))]
