"""OpenAI's chat. A message may have `shared`: how many of its characters end a cached prefix."""

from collections.abc import Mapping
from typing import Any

SHARED = "shared"
BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def write(body: Mapping[str, Any]) -> dict[str, Any]:
    if "messages" not in body:
        return dict(body)
    return {**body, "messages": [in_blocks(one, "text", BREAKPOINT) for one in body["messages"]]}


def read(reply: Any) -> Any:
    return reply


def in_blocks(message: Mapping[str, Any], kind: str, mark: Mapping[str, Any]) -> dict[str, Any]:
    """The same text, cut in two where the prefix ends."""
    role, text = message["role"], message["content"]
    if not (shared := message.get(SHARED)):
        return {"role": role, "content": text}
    shared = shared if text[shared:].strip() else len(text)  # A blank block is refused.
    rest = [{"type": kind, "text": text[shared:]}] if text[shared:] else []
    return {"role": role, "content": [{"type": kind, "text": text[:shared], **mark}, *rest]}
