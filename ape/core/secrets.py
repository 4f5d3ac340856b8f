"""Keeping keys out of files and messages."""

import os
import re
from collections.abc import Iterable
from typing import Any

from ape.core.requests import STRUCTURE

_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")
_KEY_LIKE = re.compile(r"(?=[A-Z]*\d)[A-Z0-9]{24}")
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_SHORTEST = 6
"""Anything shorter is a placeholder that could be part of a word."""


def is_variable_name(text: str) -> bool:
    return text in os.environ or bool(_VARIABLE.fullmatch(text) and not _KEY_LIKE.search(text))


def masked(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[key]") if len(secret) >= _SHORTEST else text
    return text


def secrets_in_environment() -> list[str]:
    return [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]


def without_secrets(value: Any) -> Any:
    """Settings as they may be stored."""
    if isinstance(value, list):
        return [without_secrets(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {
        key: item if key in STRUCTURE else without_secrets(item)
        for key, item in value.items()
        if key not in ("api_key", "headers")
        and not (key == "api_key_env" and not is_variable_name(str(item)))
    }
    if isinstance(kept.get("base_url"), str):
        kept["base_url"] = re.sub(r"(?<=//)[^/]*@|\?.*", "", kept["base_url"])
    return kept
