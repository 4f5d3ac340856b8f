"""The settings of `ape eval`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from ape.config.common import CallOptions, TaskConfig
from ape.config.models import ModelsConfig, OneOrMore
from ape.config.named import NamedPrompts
from ape.config.prompts import PromptSetting
from ape.programs.strategies.options import StrategyOptions


class EvalConfig(TaskConfig, ModelsConfig):
    """A row for every model, strategy, call and prompt."""

    prompts: OneOrMore[PromptSetting] = ()
    """Each is text or a list of messages, and is sent as written."""
    program_prompts: OneOrMore[NamedPrompts] = ()
    """With program: its prompts by name, for each row. They may be given as prompts too."""
    prompt_files: OneOrMore[Path] = ()
    """More prompts: text files, or JSON or YAML lists of messages."""
    runs: OneOrMore[Path] = ()
    """Folders of searches, whose winners come last. Their settings hold where you set none."""
    calls: OneOrMore[CallOptions] = Field(default_factory=lambda: (CallOptions(),))
    """Call settings to compare, each laid over call."""
    strategies: OneOrMore[StrategyOptions] = Field(default_factory=lambda: (StrategyOptions(),))
    max_examples: int | None = Field(None, ge=1)
    """Use only this many examples, drawn by the seed."""
    require: str | None = None
    """A regular expression for what a usable reply holds; {output} stands for the right answer."""
    require_function: str | SkipJsonSchema[Callable[[str], object]] | None = None
    """In place of require: module:function, for a function that says whether a text holds it."""
    noise_floor: bool = True
    """Run each sampled row with a second seed too, which doubles what the row spends."""
    fail_under: float | None = Field(None, ge=0, le=1)
    """The score, from 0 to 1, that every row must reach."""

    @model_validator(mode="before")
    @classmethod
    def _take_named_prompts(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and values.get("program") and values.get("prompts"):
            return {**values, "prompts": (), "program_prompts": values["prompts"]}
        return values

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        if not self.calls or not self.strategies:
            raise ValueError("calls and strategies each need at least 1 entry, or to be left out.")
        if self.require is not None and self.require_function is not None:
            raise ValueError("require and require_function are both set. Keep one of them.")
        return self
