"""OpenAI's Responses API."""

from collections.abc import Mapping
from typing import Any

from ape.backends.remote.routes.chat import BREAKPOINT, in_blocks

NAMES = {"reasoning.effort": "reasoning_effort", "max_output_tokens": "max_completion_tokens"}
LEAST_OUTPUT_TOKENS = 16
_FINISH = {"max_output_tokens": "length", "content_filter": "content_filter"}


def write(body: Mapping[str, Any]) -> dict[str, Any]:
    rest = {name: value for name, value in body.items() if name not in ("stop", "seed")}
    sent = {
        "input": [
            {"role": "assistant", "content": one["content"]}
            if one["role"] == "assistant"
            else in_blocks(one, "input_text", BREAKPOINT)
            for one in rest.pop("messages")
        ],
        "store": False,
    }
    for name in ("max_tokens", "max_completion_tokens"):
        if name in rest:
            sent["max_output_tokens"] = rest.pop(name)
    if "reasoning_effort" in rest:
        sent["reasoning"] = {"effort": rest.pop("reasoning_effort")}
    if "json_schema" in rest.get("response_format", ()):
        schema = rest.pop("response_format")["json_schema"]
        sent["text"] = {"format": {"type": "json_schema", "strict": False, **schema}}
    if tools := rest.pop("tools", None):
        usual = {"type": "function", "strict": False, "parameters": None}
        sent["tools"] = [usual | tool["function"] for tool in tools]
    return sent | rest


def read(reply: Any) -> Any:
    items, usage = reply["output"], reply.get("usage") or {}
    said = (one for one in items if one["type"] == "message" and one.get("phase") != "commentary")
    parts = [part for item in said for part in item["content"]]
    reason = (reply.get("incomplete_details") or {}).get("reason")
    finish = "stop" if reply["status"] == "completed" else _FINISH.get(str(reason), "error")
    message = {
        "content": "".join(part.get("text", "") for part in parts),
        "refusal": "".join(part.get("refusal", "") for part in parts),
        "tool_calls": [item for item in items if item["type"] == "function_call"],
    }
    return {
        "choices": [{"message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": usage.get("input_tokens"),
            "completion_tokens": usage.get("output_tokens"),
            "prompt_tokens_details": usage.get("input_tokens_details"),
            "completion_tokens_details": usage.get("output_tokens_details"),
        },
    }
