"""Tool definitions and tool calls, in the one form that APE keeps them in."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

CALLS = "tool_calls"
_ARGUMENTS = ("arguments", "parameters", "input", "args")
_OF_A_DEFINITION = ("function", "parameters", "input_schema")


class ToolCall(NamedTuple):
    name: str
    arguments: Any
    """Text if the model wrote no valid JSON."""


def tool_definitions(value: Any) -> list[dict[str, Any]] | None:
    """As OpenAI's chat takes them, from that form, bare functions or Anthropic's. None if it is
    no list of tools."""
    value, tools = _parsed(value), []
    for tool in value if isinstance(value, list | tuple) else [None]:
        function = tool.get("function", tool) if isinstance(tool, Mapping) else None
        if not isinstance(function, Mapping) or not isinstance(function.get("name"), str):
            return None
        own = {"parameters" if k == "input_schema" else k: v for k, v in function.items()}
        own.pop("type", None)
        tools.append({"type": "function", "function": own})
    return tools


def are_definitions(value: Any) -> bool:
    """Stricter, for a column that may as well list hammers."""
    tools = _parsed(value)
    return bool(tool_definitions(tools)) and any(
        key in one for one in tools for key in _OF_A_DEFINITION
    )


def read_calls(value: Any) -> list[ToolCall] | None:
    """From one call, a list of them or a message that holds them. None if it is none of these."""
    value, calls = _parsed(value), []
    if isinstance(value, Mapping):
        value = value.get(CALLS, [value])
    for item in value if isinstance(value, list | tuple) else [None]:
        call = item.get("function", item) if isinstance(item, Mapping) else None
        if not isinstance(call, Mapping) or "name" not in call:
            return None
        arguments = next((call[key] for key in _ARGUMENTS if key in call), None)
        calls.append(ToolCall(str(call["name"]), _parsed(arguments or {})))
    return calls


def write_calls(calls: Iterable[ToolCall]) -> str:
    return json.dumps({CALLS: [call._asdict() for call in calls]}, ensure_ascii=False)


def reads_as_calls(reply: str) -> bool:
    return reply.lstrip().startswith(f'{{"{CALLS}"')


def _parsed(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
