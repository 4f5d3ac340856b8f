"""A cell's value as text, spelt as its author wrote it."""

import datetime
import json
import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from ape.core.text import SURROGATE
from ape.data.limits import MAX_CELL_CHARS, MAX_NESTING


class WrittenNumber(float):
    """A JSON number that remembers its spelling, so that `1.10` is not read as `1.1`."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text


def as_builtin(value: Any) -> Any:
    """`value` with NumPy's arrays and scalars turned into Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


def is_container(value: object) -> bool:
    return isinstance(value, Mapping | list | tuple)


def cell_text(value: object) -> str:
    """The text of a cell; a missing value is empty. Raises ValueError, saying what is wrong."""
    text = value if isinstance(value, str) else _spell(as_builtin(value))
    if len(text) > MAX_CELL_CHARS:
        raise ValueError(f"a cell is longer than the limit of {MAX_CELL_CHARS:,} characters")
    if not text.isascii() and SURROGATE.search(text):
        raise ValueError("a cell holds half of a Unicode surrogate pair")
    return text.replace("\r\n", "\n").strip()


def _spell(value: object) -> str:
    if isinstance(value, WrittenNumber):
        return value.text
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool) or is_container(value):
        return json.dumps(_as_json(value, MAX_NESTING), ensure_ascii=False)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, str | int | float | Decimal | datetime.date | datetime.time):
        return str(value)
    raise ValueError(f"a cell holds {type(value).__name__}, not text")


def _as_json(value: object, depth: int) -> object:
    value = as_builtin(value)
    if is_container(value) and not depth:
        raise ValueError(f"a cell is nested deeper than the limit of {MAX_NESTING} levels")
    if isinstance(value, Mapping):
        return {str(key): _as_json(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item, depth - 1) for item in value]
    return value if value is None or isinstance(value, str | int | float) else _spell(value)
