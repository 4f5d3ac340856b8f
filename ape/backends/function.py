"""A plain function from prompt to reply, as a model."""

from collections.abc import Callable, Sequence

from ape.backends.base import Backend, OnResult
from ape.backends.metering import MeteredBackend, RunServices
from ape.core.errors import InputError
from ape.core.replies import Failure, Generation, cut_at_stop
from ape.core.requests import GenerateRequest, as_text


class FunctionBackend(Backend):
    """Calls `function` once a request, in turn. Its exceptions reach the caller unchanged.

    The function chooses its own sampling and length. It is never cached, since its code can
    change under the same name.
    """

    def __init__(self, function: Callable[[str], str]) -> None:
        self._function = function
        self.name = f"function:{getattr(function, '__name__', type(function).__name__)}"

    def generate(
        self, requests: Sequence[GenerateRequest], on_result: OnResult[Generation] | None = None
    ) -> Sequence[Generation | Failure]:
        replies = []
        for position, request in enumerate(requests):
            answer = self._function(as_text(request.prompt))
            if not isinstance(answer, str):
                raise InputError(
                    f"{self.name} returned a {type(answer).__name__}. "
                    "A model function takes the prompt and returns the reply, both as str."
                )
            text, stopped = cut_at_stop(answer, request.stop)
            replies.append(Generation(text, "stop" if stopped else "end"))
            if on_result is not None:
                on_result(position, replies[-1])
        return replies

    def metered(self, services: RunServices) -> Backend:
        if services.ledger.given_caps.tokens is not None:
            raise InputError(
                f"A token cap cannot hold {self.name}, which has no token limit and reports no "
                "counts. Cap its calls instead, or subclass ape.Backend."
            )
        return MeteredBackend(self, services.ledger, batch_limit=1)
