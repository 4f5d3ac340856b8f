"""YAML files and --set leave every scalar as text. Where JSON is wanted, it has its types."""

import json
import re
from collections.abc import Mapping
from typing import Any

JSON_SCALAR = re.compile(
    r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?(e[-+]?[0-9]{1,2})?", re.IGNORECASE
)


class Unquoted(str):
    """Text that YAML would take for a number or a boolean."""


def with_json_types(value: Any, texts: type[str]) -> Any:
    """`value`, with those of its `texts` that read as a number or a boolean turned into one."""
    if isinstance(value, Mapping):
        return {key: with_json_types(item, texts) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [with_json_types(item, texts) for item in value]
    is_scalar = isinstance(value, texts) and JSON_SCALAR.fullmatch(value)
    return json.loads(value.lower()) if is_scalar else value
