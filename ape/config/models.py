"""The settings of commands that compare several models."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from ape.config.common import RunConfig
from ape.core.options import Options

type OneOrMore[ItemT] = Annotated[
    tuple[ItemT, ...],
    BeforeValidator(
        lambda value: (value,) if isinstance(value, str | Path | Mapping | Options) else value
    ),
]
"""A list, where one item counts as a list of one."""


class ModelEntry(Options):
    """A model with options of its own. A plain spec is short for {model: SPEC}."""

    model: str
    options: dict[str, Any] | None = None
    """In place of model_options."""

    @model_validator(mode="before")
    @classmethod
    def _expand_short_form(cls, value: Any) -> Any:
        return {"model": value} if isinstance(value, str) else value


class ModelsConfig(RunConfig):
    models: OneOrMore[ModelEntry] = Field(default=(), max_length=100)
    """Several models to compare, in place of model."""

    @model_validator(mode="after")
    def _check_one_choice(self) -> Self:
        if self.model and self.models:
            raise ValueError("model and models are both set. Keep one of them.")
        return self
