"""The interface that every model sits behind."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any, Literal, TypeVar

from ape.core.errors import InputError
from ape.core.replies import Failure, Generation, Likelihood, Usage
from ape.core.requests import (
    STRUCTURE,
    Decoding,
    GenerateRequest,
    InfillRequest,
    Message,
    PromptText,
    ScoreRequest,
    as_messages,
    as_text,
)

Feature = Literal["score", "prefill", "native_infill", "raw_text", "json_schema", "tools"]
"""Log-probabilities of given text; beginning the reply; filling a gap without being asked to;
reading even a chat as raw text, as a base model does; and the two request fields of those names."""

ReplyT = TypeVar("ReplyT", Generation, Likelihood)
OnResult = Callable[[int, ReplyT | Failure], None]
"""Gets a request's position and its reply as soon as that is known, on the caller's thread."""

_GAP = "____"


class Backend(ABC):
    """A model. Calls are synchronous and take a whole batch; replies keep the requests' order.

    A request that fails by itself gives a `Failure`. A fault that dooms them all, such as a bad
    key or a setting that the model cannot honour, raises. A subclass needs only `generate`.
    """

    name: str = "custom"
    context_tokens: int | None = None
    """The most tokens that a prompt and its reply may hold together, if known."""
    destination: str = ""
    """The host that gets the requests, and with which key, if they leave this process."""
    protocol: str = "chat"
    """The API to which a chat that `describe` gives is translated."""

    @abstractmethod
    def generate(
        self, requests: Sequence[GenerateRequest], on_result: OnResult[Generation] | None = None
    ) -> Sequence[Generation | Failure]: ...

    def score(
        self, requests: Sequence[ScoreRequest], on_result: OnResult[Likelihood] | None = None
    ) -> Sequence[Likelihood | Failure]:
        raise cannot_score(self)

    def infill(
        self, requests: Sequence[InfillRequest], on_result: OnResult[Generation] | None = None
    ) -> Sequence[Generation | Failure]:
        """Write the text between a prefix and a suffix. This default asks for it in a prompt."""
        return self.generate([self._ask_for_gap(request) for request in requests], on_result)

    def supports(self, feature: Feature) -> bool:
        """Whether the model has `feature`. A server may spend one small request to find out."""
        return False

    def identity(self) -> str | None:
        """All that can change a reply apart from the request. None keeps it out of the cache."""
        return None

    def count_tokens(self, prompt: PromptText) -> int:
        """The prompt's length: exact on a local model, else an estimate. Makes no call."""
        text = as_text(prompt)
        return -(-len(text.encode()) // 4)

    def cost_usd(self, input_tokens: int, output_tokens: int) -> float | None:
        """The price of one call of this size, or None if it is not known."""
        return None

    def usual_usage(self, input_tokens: int, output_tokens: int, shared: int = 0) -> Usage:
        """A guess at one call of many whose first `shared` tokens are the same."""
        return Usage(1, input_tokens, output_tokens, self.cost_usd(input_tokens, output_tokens))

    def describe(self, request: GenerateRequest) -> dict[str, Any]:
        """The request as the body of an OpenAI-style call, less the model's name. Makes no call."""
        plain = Decoding()
        names = [field.name for field in fields(Decoding) if field.name != "optional"]
        changed = {n: v for n in names if (v := getattr(request, n)) != getattr(plain, n)}
        if request.stop:
            changed["stop"] = list(request.stop)
        changed = {n: v for n, v in changed.items() if n not in STRUCTURE}
        changed |= structure_fields(request)
        raw = isinstance(request.prompt, str)
        content = {"prompt": request.prompt} if raw else {"messages": as_messages(request.prompt)}
        return {**content, "temperature": 0, "max_tokens": request.max_tokens, **changed}

    def _ask_for_gap(self, request: InfillRequest) -> GenerateRequest:
        lead_in = request.prefix.rstrip().rpartition("\n")[2]
        chat: PromptText
        if lead_in and self.supports("prefill"):
            # Given a marker such as a blank, a small model copies it into the begun sentence.
            question = (
                f"{request.prefix}...{request.suffix}\n\nThe text above leaves something out at "
                "the three dots. Infer it from what follows, and write that sentence in full."
            )
            chat = (Message("user", question), Message("assistant", lead_in))
        else:
            question = (
                f"{request.prefix}{_GAP}{request.suffix}\n\nSome words are missing at {_GAP} in "
                "the text above. Work out what they were. Reply with the missing words only."
            )
            chat = (Message("user", question),)
        settings = {field.name: getattr(request, field.name) for field in fields(Decoding)}
        return GenerateRequest(chat, **settings)


def structure_fields(settings: Decoding) -> dict[str, Any]:
    """The schema and the tools, as OpenAI's chat takes them."""
    body = {"tools": json.loads(settings.tools)} if settings.tools else {}
    if settings.json_schema:
        schema = json.loads(settings.json_schema)
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def cannot_score(backend: Backend) -> InputError:
    return InputError(
        f"{backend.name} cannot give the log-probability of a text. Score by accuracy instead "
        "(--set scorer=accuracy), or use a local hf: model or a vLLM or SGLang server."
    )
