"""The settings of an answer strategy."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from ape.core.options import Options
from ape.core.templates import check_slots

MAX_SAMPLES = 1000

_REASONING = {"trigger", "answer_trigger", "reasoning_tokens", "reasoning_stop"}
_SAMPLING = {"n", "cot", "temperature"}
_OWN_SETTINGS = {
    "direct": set(),
    "cot": set(),
    "self_consistency": _SAMPLING,
    "best_of_n": {*_SAMPLING, "verifier"},
    "adaptive": {*_SAMPLING, "max_n", "margin"},
}


class StrategyOptions(Options):
    """How each question is answered. `NAME` and `NAME:N` are short for {name: NAME, n: N}."""

    name: Literal["direct", "cot", "self_consistency", "best_of_n", "adaptive"] = "direct"
    n: float = Field(5, ge=1, le=MAX_SAMPLES)
    """Samples for each question; under adaptive, the most that they may average."""
    temperature: float | None = Field(None, gt=0)
    """Of the samples; by default the call's, or else 0.7."""
    cot: bool = False
    """Each sample reasons before it answers."""
    trigger: str = "Let's think step by step."
    """Starts the reasoning. With {instruction}, the instruction goes here instead."""
    answer_trigger: str = "\nTherefore, the answer is"
    """Follows the reasoning, to draw the answer from it."""
    reasoning_tokens: int = Field(256, ge=1)
    """The token limit of the reasoning; unset, it is raised for a chain that needs more."""
    reasoning_stop: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """Stop sequences of the reasoning."""
    verifier: str | SkipJsonSchema[Callable[[str, str], float]] = "likelihood"
    """likelihood, judge, or module:function for a function (input, answer) that gives a rating."""
    max_n: int = Field(40, ge=1, le=MAX_SAMPLES)
    """Under adaptive, the most samples that one question may take."""
    margin: int = Field(5, ge=1, le=MAX_SAMPLES)
    """Under adaptive, the lead in votes that settles a question."""

    @property
    def reasons(self) -> bool:
        return self.cot or self.name == "cot"

    @property
    def draws_several(self) -> bool:
        return self.name not in ("direct", "cot")

    @property
    def label(self) -> str:
        """The name with whatever was set, such as `self_consistency:11 cot=True`."""
        changed = [
            f"{key}={getattr(value, '__name__', None) or repr(value)}"
            for key, value in self
            if key in self.model_fields_set - {"name", "n"}
        ]
        return " ".join([f"{self.name}:{self.n:g}" if self.draws_several else self.name, *changed])

    @model_validator(mode="before")
    @classmethod
    def _expand_short_form(cls, value: Any) -> Any:
        value = {"name": value} if isinstance(value, str) else value
        if not isinstance(value, dict) or ":" not in str(value.get("name")):
            return value
        name, _, n = str(value["name"]).partition(":")
        return {"n": n, **value, "name": name}

    @model_validator(mode="after")
    def _check_settings_apply(self) -> Self:
        used = _OWN_SETTINGS[self.name] | (_REASONING if self.reasons else set())
        for key, value in self:
            if key not in {"name", *used} and value != type(self).model_fields[key].default:
                fix = "Turn cot on, or remove it" if key in _REASONING else "Remove it"
                raise ValueError(f"the strategy {self.name} has no use for {key}. {fix}.")
        if self.name != "adaptive" and self.n % 1:
            raise ValueError(f"n must be a whole number for {self.name}.")
        if self.name == "adaptive" and self.n > self.max_n:
            raise ValueError("n is above max_n. Raise max_n.")
        check_slots(self.trigger, (), {"instruction"})
        return self
