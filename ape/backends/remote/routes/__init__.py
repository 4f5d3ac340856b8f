"""The protocols. APE thinks in OpenAI's chat, and each other route translates to and from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ape.backends.remote.routes import chat, messages, responses

RouteName = Literal["chat", "completions", "responses", "messages"]


@dataclass(frozen=True)
class Route:
    path: str
    write: Callable[[Mapping[str, Any]], dict[str, Any]] = chat.write
    read: Callable[[Any], Any] = chat.read
    names: Mapping[str, str] = field(default_factory=dict)
    """For a field that an error may name, the chat's field that it came from."""


ROUTES: dict[RouteName, Route] = {
    "chat": Route("/chat/completions"),
    "completions": Route("/completions"),
    "responses": Route("/responses", responses.write, responses.read, responses.NAMES),
    "messages": Route("/v1/messages", messages.write, messages.read, messages.NAMES),
}
