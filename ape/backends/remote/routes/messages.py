"""Anthropic's Messages API."""

from collections.abc import Mapping
from typing import Any

from ape.backends.remote.routes.chat import in_blocks
from ape.core.requests import SYSTEM_ROLES

NAMES = {"thinking": "reasoning_effort", "effort": "reasoning_effort", "stop_sequences": "stop"}
_MARK = {"cache_control": {"type": "ephemeral"}}
_FINISH = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
    "schema_enforcement_failed": "error",
}


def write(body: Mapping[str, Any]) -> dict[str, Any]:
    rest = dict(body)
    given = list(rest.pop("messages"))
    if given and given[-1]["role"] == "assistant":  # It may not end in white space.
        given[-1] = {"role": "assistant", "content": given[-1]["content"].rstrip()}
    elif given and all(one["role"] in SYSTEM_ROLES for one in given):
        given[-1] = {**given[-1], "role": "user"}
    messages = [in_blocks(one, "text", _MARK) for one in given]
    system = [one["content"] for one in messages if one["role"] in SYSTEM_ROLES]
    sent: dict[str, Any] = {
        "messages": [one for one in messages if one["role"] not in SYSTEM_ROLES]
    }
    if len(system) == 1:
        sent["system"] = system[0]
    elif system:
        blocks = (
            [{"type": "text", "text": one}] if isinstance(one, str) else one for one in system
        )
        sent["system"] = [block for own in blocks for block in own]
    # A stop of white space alone is refused. Stops are applied to the reply anyway.
    if stops := [stop for stop in rest.pop("stop", ()) if stop.strip()]:
        sent["stop_sequences"] = stops
    output = dict(rest.pop("output_config", {}))
    if (effort := rest.pop("reasoning_effort", None)) == "none":
        sent["thinking"] = {"type": "disabled"}
    elif effort:
        output["effort"] = effort
    if "json_schema" in rest.get("response_format", ()):
        schema = rest.pop("response_format")["json_schema"]["schema"]
        output["format"] = {"type": "json_schema", "schema": schema}
    if tools := rest.pop("tools", None):
        sent["tools"] = [_tool(**tool["function"]) for tool in tools]
    return sent | ({"output_config": output} if output else {}) | rest


def _tool(parameters: object = None, **others: Any) -> dict[str, Any]:
    return {**others, "input_schema": parameters or {"type": "object"}}


def read(reply: Any) -> Any:
    blocks, usage = reply["content"], reply["usage"]
    read, written = (usage.get(f"cache_{kind}_input_tokens") or 0 for kind in ("read", "creation"))
    thought = (usage.get("output_tokens_details") or {}).get("thinking_tokens")
    message = {
        "content": [block for block in blocks if block["type"] != "tool_use"],
        "tool_calls": [
            {"name": block["name"], "arguments": block["input"]}
            for block in blocks
            if block["type"] == "tool_use"
        ],
    }
    return {
        "choices": [
            {"message": message, "finish_reason": _FINISH.get(reply["stop_reason"], "stop")}
        ],
        "usage": {
            "prompt_tokens": usage["input_tokens"] + read + written,
            "completion_tokens": usage["output_tokens"],
            "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
            "completion_tokens_details": {"reasoning_tokens": thought},
        },
    }
