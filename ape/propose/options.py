"""The settings of proposal."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from ape.core.errors import suggest
from ape.core.options import Options
from ape.propose.meta_prompts import BUILT_IN, DEFAULTS, MetaPrompt, Mode


class ProposeOptions(Options):
    candidates: int = Field(40, ge=1, le=10_000)
    """How many distinct instructions to aim for."""
    mode: Mode | None = None
    """forward completes a prompt, and reverse fills a gap. By default the templates decide."""
    templates: tuple[MetaPrompt, ...] = ()
    """Built-in meta-prompts by name, or your own; by default a mix that suits the mode."""
    demos: int = Field(5, ge=1)
    """How many examples each meta-prompt shows."""
    samples_per_prompt: int = Field(5, ge=1)
    temperature: float = Field(0.9, ge=0)
    top_p: float = Field(0.9, gt=0, le=1)
    max_tokens: int | None = Field(None, ge=1)
    """Unset, a begun reply is one sentence of up to 48 tokens, and any other has 400."""
    list_labels: bool = True
    """In a task with a few labels, show them to the proposer, and list them in most proposals."""
    tries: int = Field(3, ge=1, le=20)
    """How many times to ask while there are too few usable instructions."""

    @property
    def meta_prompts(self) -> tuple[MetaPrompt, ...]:
        return self.templates or tuple(BUILT_IN[name] for name in DEFAULTS[self.mode or "forward"])

    @field_validator("templates", mode="before", json_schema_input_type=list[str | MetaPrompt])
    @classmethod
    def _look_up_names(cls, entries: Any) -> Any:
        listed = entries if isinstance(entries, list | tuple) else [entries]
        return [_look_up(entry) if isinstance(entry, str) else entry for entry in listed]

    @model_validator(mode="after")
    def _check_mode(self) -> Self:
        for meta in self.templates:
            if self.mode not in (None, meta.mode):
                raise ValueError(
                    f'the mode is {self.mode}, but the template "{meta.name}" is a {meta.mode} '
                    "one. A reverse template marks its gap with {instruction}; a forward one "
                    "has no gap."
                )
        return self


def _look_up(entry: str) -> MetaPrompt | dict[str, str]:
    if entry in BUILT_IN:
        return BUILT_IN[entry]
    if entry.isidentifier():
        raise ValueError(f'unknown template "{entry}". {suggest(entry, BUILT_IN)}')
    return {"template": entry}
