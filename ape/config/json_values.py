"""Settings that are JSON: a schema for the reply, and tool definitions."""

import json
from collections.abc import Mapping
from os import PathLike
from typing import Annotated, Any

from pydantic import BeforeValidator

from ape.config.prompts import read_exactly
from ape.core.paths import user_path
from ape.core.scalars import Unquoted, with_json_types
from ape.core.tools import tool_definitions


def _schema(given: Any) -> dict[str, Any]:
    value = given.model_json_schema() if hasattr(given, "model_json_schema") else _read(given)
    if not isinstance(value, Mapping):
        raise ValueError("expected a JSON schema, or the name of its file")
    value = value.get("json_schema", value)
    return {"name": "reply", **(value if "schema" in value else {"schema": value})}


def _tools(given: Any) -> list[dict[str, Any]]:
    if not (tools := tool_definitions(_read(given))):
        raise ValueError("expected a list of tools that each have a name, or the name of its file")
    return tools


def _read(value: Any) -> Any:
    if not isinstance(value, str | PathLike):
        return json.loads(json.dumps(with_json_types(value, Unquoted), default=str))
    try:
        return json.loads(read_exactly(user_path(value)).removeprefix("\ufeff"))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{value} is not JSON ({error})") from None


JsonSchema = Annotated[
    dict[str, Any], BeforeValidator(_schema, json_schema_input_type=str | dict[str, Any])
]
Tools = Annotated[
    list[dict[str, Any]], BeforeValidator(_tools, json_schema_input_type=str | list[dict[str, Any]])
]
