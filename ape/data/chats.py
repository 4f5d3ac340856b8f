"""Conversations as examples: OpenAI's messages, and ShareGPT's."""

from collections.abc import Mapping
from typing import Any

from ape.core.requests import Message
from ape.core.tools import CALLS, read_calls, write_calls
from ape.data.values import as_builtin, cell_text

_ROLES = {"human": "user", "gpt": "assistant", "bot": "assistant", "developer": "system"}
_KNOWN_ROLES = ("system", "user", "assistant", "tool", "function")
_TEXT_PARTS = ("text", "input_text", "output_text")


def is_chat(value: object) -> bool:
    if (
        isinstance(value, str)
        or not isinstance(value := as_builtin(value), list | tuple)
        or not value
    ):
        return False
    return all(isinstance(message, Mapping) and _role(message) in _KNOWN_ROLES for message in value)


def _role(message: Mapping[str, Any]) -> str:
    has_text = not message.keys().isdisjoint(("content", "value", "tool_calls", "function_call"))
    role = str(message.get("role") or message.get("from")).strip().lower() if has_text else ""
    return _ROLES.get(role, role)


def ends_with_an_answer(chat: Any) -> bool:
    return _role(as_builtin(chat)[-1]) == "assistant"


def read_chat(value: Any) -> tuple[Message, ...]:
    """Raises ValueError, saying what is wrong."""
    return tuple(map(_message, as_builtin(value)))


def read_answer(message: Mapping[str, Any]) -> str:
    """Its text, or the tools that it calls."""
    calls = read_calls(as_builtin(message.get(CALLS)) or message.get("function_call"))
    return write_calls(calls) if calls else _message(message).content


def _message(given: Mapping[str, Any]) -> Message:
    role, content = _role(given), as_builtin(given.get("content", given.get("value")))
    if (
        role not in ("system", "user", "assistant")
        or given.get("tool_calls")
        or given.get("function_call")
    ):
        raise ValueError("a tool's call or result comes before the answer, and APE sends only text")
    if isinstance(content, list | tuple):
        for part in content:
            kind = part.get("type") if isinstance(part, Mapping) else None
            if kind not in _TEXT_PARTS:
                raise ValueError(
                    f"a message holds {str(kind)[:20]}, and APE sends no images or sound"
                )
        content = "\n".join(cell_text(part.get("text")) for part in content)
    return Message(role, cell_text(content))
