"""From APE's requests to what goes over the wire."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ape.backends.base import structure_fields
from ape.backends.ledger import most_prompt_tokens
from ape.backends.remote.prefixes import SHORTEST, Group
from ape.backends.remote.routes import RouteName
from ape.backends.remote.routes.chat import SHARED
from ape.core.requests import (
    GenerateRequest,
    InfillRequest,
    PromptText,
    ScoreRequest,
    as_messages,
    as_text,
)

CACHE_OPTIONS = "prompt_cache_options"
_CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}
_TOOL_PREAMBLE_TOKENS = 600


@dataclass(frozen=True)
class Payload:
    """A request's body, with the most tokens that it can use."""

    body: Mapping[str, Any]
    most_input: int
    most_output: int
    route: RouteName = "chat"

    @property
    def is_chat(self) -> bool:
        return "messages" in self.body

    def addressed(self, model: str, extra: Mapping[str, Any], chat_route: RouteName) -> "Payload":
        route = chat_route if self.is_chat else "completions"
        # A response schema, for one, is billed as input.
        extra_tokens = len(str(extra).encode(errors="replace")) if extra else 0
        body = {"model": model, **self.body, **extra}
        if route == "messages":  # There a last message of the assistant's is always continued.
            body = {name: value for name, value in body.items() if name not in _CONTINUE}
        return replace(self, body=body, most_input=self.most_input + extra_tokens, route=route)

    def cached_up_to(self, group: Group | None) -> "Payload":
        """Unless told not to, OpenAI writes each whole prompt to its cache, at a surcharge."""
        messages, body = list(self.body["messages"]), dict(self.body)
        if group:
            at, shared = group.message, group.characters
            # There only an input's text can be marked.
            while self.route == "responses" and at and messages[at]["role"] == "assistant":
                at, shared = at - 1, len(messages[at - 1]["content"])
            messages[at] = {**messages[at], SHARED: shared}
        if self.route != "messages" and self.most_input >= SHORTEST:
            body.setdefault(CACHE_OPTIONS, {"mode": "explicit"})
        return replace(self, body=body | {"messages": messages})

    def trivial(self) -> "Payload":
        """The same settings on a prompt that no server can object to."""
        special = ("echo", "logprobs", "suffix", *_CONTINUE)
        body = {name: value for name, value in self.body.items() if name not in special}
        body |= {"messages": as_messages("Hi")} if self.is_chat else {"prompt": "Hi"}
        return replace(self, body=body, most_input=self.most_input + len("Hi"))


def text_payload(
    request: GenerateRequest | InfillRequest, fields: Mapping[str, Any], *, chat: bool
) -> Payload:
    limit = fields.get("max_tokens") or fields["max_completion_tokens"]
    if isinstance(request, InfillRequest):
        body = {"prompt": request.prefix, "suffix": request.suffix, **fields}
        return Payload(body, most_prompt_tokens(request.prefix + request.suffix), limit)
    body = (
        {"messages": as_messages(request.prompt)} if chat else {"prompt": as_text(request.prompt)}
    )
    if chat and begun_reply(request.prompt):
        body |= _CONTINUE
    # Definitions are billed as input, with the server's own words about them.
    defined = len((request.tools + request.json_schema).encode(errors="replace"))
    most = most_prompt_tokens(request.prompt) + (defined and defined + _TOOL_PREAMBLE_TOKENS)
    return Payload({**body, **fields, **structure_fields(request)}, most, limit)


def echo_payload(text: str) -> Payload:
    # SGLang rejects max_tokens=0, and to some servers it means no limit.
    body = {"prompt": text, "echo": True, "logprobs": 1, "max_tokens": 1, "temperature": 0}
    return Payload(body, most_prompt_tokens(text), 1)


def scored_texts(request: ScoreRequest) -> tuple[str, str]:
    """The context and the continuation as plain text, in which a line break ends a turn.

    The route that echoes takes no chat, and the server's template is not known here.
    """
    context = as_text(request.prompt)
    if not isinstance(request.prompt, str) and not begun_reply(request.prompt):
        context += "\n"
    return context, request.continuation + ("\n" if request.end_of_turn else "")


def begun_reply(prompt: PromptText) -> str:
    if isinstance(prompt, str) or not prompt or prompt[-1].role != "assistant":
        return ""
    return prompt[-1].content
