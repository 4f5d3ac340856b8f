"""The base of every group of settings."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from ape.core.errors import InputError, suggest


class Options(BaseModel):
    """Frozen settings that reject unknown keys. A field's docstring goes into the JSON Schema."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            for key in values:
                if key not in cls.model_fields:
                    raise ValueError(f'unknown key "{key}". {suggest(str(key), cls.model_fields)}')
        return values

    @classmethod
    def parse(cls, values: Mapping[str, Any], source: str = "settings") -> Self:
        """Validate `values`; the error names `source` and never echoes a value."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = []
            for problem in error.errors():
                place = ".".join(map(str, problem["loc"]))
                message = problem["msg"].removeprefix("Value error, ")
                problems.append(f"{place}: {message}" if place else message)
            raise InputError(f"Bad {source}: {'; '.join(problems)}") from None
