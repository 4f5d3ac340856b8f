"""A user's prompt as a setting or a file: text, or a list of messages."""

import io
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from ape.config.loading import MAX_BYTES, parse_yaml
from ape.core.errors import InputError
from ape.core.paths import user_path
from ape.core.requests import SYSTEM_ROLES, Message
from ape.core.user_prompts import UserPrompt

_ROLES = (*SYSTEM_ROLES, "user", "assistant")
_FILE_NAME = re.compile(r"\S+\.(txt|md|json|ya?ml|j2|jinja2?|prompt)", re.IGNORECASE)


def check_prompt(value: Any) -> UserPrompt:
    if isinstance(value, list | tuple):
        return _messages(value)
    if isinstance(value, os.PathLike) or (isinstance(value, str) and _names_a_file(value)):
        raise InputError(
            f'"{value}" is the name of a file, not a prompt. Give it to --prompt-file '
            "(in Python or YAML: prompt_file, or for eval prompt_files)."
        )
    if not isinstance(value, str):
        raise InputError("A prompt is text, or a list of messages with a role and a content.")
    return value


PromptSetting = Annotated[
    UserPrompt, BeforeValidator(check_prompt, json_schema_input_type=str | list[dict[str, str]])
]


def read_prompt_file(given: Path) -> UserPrompt:
    return parse_prompt_file(given, read_exactly(given))


def read_exactly(given: Path) -> str:
    """The file with its own line breaks and byte order mark, which a patch has to match."""
    path = user_path(given)
    try:
        with path.open(encoding="utf-8", newline="") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the file {path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as that.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} has over {MAX_BYTES:,} characters, the limit for a prompt.")
    return content


def parse_prompt_file(path: Path, content: str) -> UserPrompt:
    """A .json, .yaml or .yml file holds messages. Any other is text, to its last line break."""
    text = io.StringIO(content.removeprefix("\ufeff"), newline=None).read()
    if not text.strip() or "\0" in text:
        raise InputError(f"{path} is empty or is not UTF-8 text. Save your prompt in it as that.")
    suffix = path.suffix.lower()
    if suffix not in (".json", ".yaml", ".yml"):
        return text
    try:
        return _messages(json.loads(text) if suffix == ".json" else parse_yaml(text, "the file"))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"Cannot read messages from {path}: {str(error).rstrip('.')}. "
            "If the file is the prompt's own text, name it .txt."
        ) from None


def _names_a_file(text: str) -> bool:
    is_path = len(text) < 1000 and any(mark in text for mark in "./\\")
    return is_path and (bool(_FILE_NAME.fullmatch(text)) or os.path.isfile(text))  # noqa: PTH113


def _messages(listed: Any) -> tuple[Message, ...]:
    if not isinstance(listed, list | tuple) or not listed:
        raise InputError('expected a list such as [{"role": "system", "content": "..."}]')
    return tuple(_message(item, number) for number, item in enumerate(listed, 1))


def _message(item: Any, number: int) -> Message:
    given = item._asdict() if isinstance(item, Message) else item
    values = {str(k).lower(): v for k, v in given.items()} if isinstance(given, Mapping) else {}
    if values.keys() != {"role", "content"} or not isinstance(values["content"], str):
        raise InputError(f"message {number} must have a role, a content of text, and nothing else")
    if (role := str(values["role"]).strip().lower()) not in _ROLES:
        raise InputError(f"the role of message {number} must be one of: {', '.join(_ROLES)}")
    return Message(role, values["content"])
