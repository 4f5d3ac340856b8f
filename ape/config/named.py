"""The named prompts of a user's program."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from ape.config.common import CallOptions, LayoutOptions
from ape.config.prompts import PromptSetting
from ape.core.options import Options

MOST_PROMPTS = 30
_NAME = re.compile(r"\w[\w.-]{0,79}")


class NamedOptions(Options):
    """A prompt with settings of its own. Text or messages are short for {prompt: ...}."""

    prompt: PromptSetting = ""
    prompt_file: Path | None = None
    model: str | SkipJsonSchema[Any] = None
    """By default the run's."""
    model_options: dict[str, Any] = Field(default_factory=dict)
    call: CallOptions = Field(default_factory=CallOptions)
    """Laid over the run's, as is layout."""
    layout: LayoutOptions = Field(default_factory=LayoutOptions)
    row_tools: bool = False
    """It gets each row's own tools. A program's only prompt always does."""

    @property
    def has_settings(self) -> bool:
        is_usual = self.call == CallOptions() and self.layout == LayoutOptions()
        return bool(self.model or self.model_options or self.row_tools or not is_usual)

    @model_validator(mode="before")
    @classmethod
    def _expand_short_form(cls, value: Any) -> Any:
        if isinstance(value, PathLike):
            return {"prompt_file": value}
        return {"prompt": value} if isinstance(value, str | list | tuple) else value

    @model_validator(mode="after")
    def _check_one_text(self) -> Self:
        if bool(self.prompt) == bool(self.prompt_file):
            raise ValueError("give either prompt or prompt_file.")
        return self


def _check_names(prompts: Mapping[str, NamedOptions]) -> Mapping[str, NamedOptions]:
    """Each becomes a file's name."""
    if len(prompts) > MOST_PROMPTS:
        raise ValueError(f"the limit is {MOST_PROMPTS} prompts. Keep the others in your code.")
    is_distinct = len({name.casefold() for name in prompts}) == len(prompts)
    if not is_distinct or not all(map(_NAME.fullmatch, prompts)):
        raise ValueError("a name is letters, digits, _ . and -, and differs by more than case.")
    return prompts


NamedPrompts = Annotated[dict[str, NamedOptions], AfterValidator(_check_names)]
