"""Conversations as examples: OpenAI's messages, and ShareGPT's."""

from collections.abc import Mapping
from typing import Any

from ape.core.requests import Message
from ape.data.values import cell_text, plain

_ROLES = {"human": "user", "gpt": "assistant", "bot": "assistant", "developer": "system"}
_TEXT_PARTS = ("text", "input_text", "output_text")


def is_chat(value: object) -> bool:
    if isinstance(value, str) or not isinstance(value := plain(value), list | tuple) or not value:
        return False
    return all(
        isinstance(m, Mapping) and ("role" in m or {"from", "value"} <= m.keys()) for m in value
    )


def read_chat(value: Any) -> tuple[Message, ...]:
    """Raises ValueError, saying what is wrong."""
    return tuple(map(_message, plain(value)))


def _message(given: Mapping[str, Any]) -> Message:
    role = str(given.get("role") or given.get("from")).strip().lower()
    role, content = _ROLES.get(role, role), plain(given.get("content", given.get("value")))
    if (
        role not in ("system", "user", "assistant")
        or given.get("tool_calls")
        or given.get("function_call")
    ):
        raise ValueError("a message is a tool's call or its result, and APE sends only text")
    if isinstance(content, list | tuple):
        for part in content:
            kind = part.get("type") if isinstance(part, Mapping) else None
            if kind not in _TEXT_PARTS:
                raise ValueError(
                    f"a message holds {str(kind)[:20]}, and APE sends no images or sound"
                )
        content = "\n".join(cell_text(part.get("text")) for part in content)
    return Message(role, cell_text(content))
