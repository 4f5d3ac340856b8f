"""The settings of a search."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from ape.config.common import TaskConfig
from ape.config.loading import merge
from ape.data.splits import SplitOptions
from ape.optimize.problem import DemoOptions, ReflectOptions, ResampleOptions
from ape.optimize.racing import RaceOptions
from ape.propose.options import ProposeOptions
from ape.score.scorers import ScorerName
from ape.score.strategies.options import StrategyOptions

_PAPER = {
    "propose": {"candidates": 50, "list_labels": False},
    "race": {
        "first_examples": 8,
        "keep": 0.4,
        "finalists": 3,
        "drop_clear_losers": False,
        "close_calls_first": False,
    },
    "reflect": {"rounds": 0},
    "demos": {"max": 0},
}


class SearchConfig(TaskConfig):
    preset: Literal["default", "paper"] = "default"
    """paper is the method of Zhou et al.: their template and plain halving, nothing more."""
    find: Literal["instruction", "trigger"] = "instruction"
    """trigger keeps prompt fixed, and seeks the words that start a chain of thought."""
    test: Path | None = None
    """Your own held-out examples; by default a part of the data."""
    prompt: str = ""
    """The prompt that you have now. It races, and it is the baseline of the verdict."""
    description: str = ""
    """What the task is, for the proposer."""
    proposer: str | None = None
    """The model that writes instructions; by default the model itself."""
    proposer_options: dict[str, Any] = Field(default_factory=dict)
    scorer: ScorerName = "accuracy"
    """What ranks the candidates. The held-out test always uses the metric."""
    strategy: StrategyOptions = Field(default_factory=StrategyOptions)
    """How each question is answered, in the race and in the held-out test."""
    split: SplitOptions = Field(default_factory=SplitOptions)
    propose: ProposeOptions = Field(default_factory=ProposeOptions)
    race: RaceOptions = Field(default_factory=RaceOptions)
    resample: ResampleOptions = Field(default_factory=ResampleOptions)
    reflect: ReflectOptions = Field(default_factory=ReflectOptions)
    demos: DemoOptions = Field(default_factory=DemoOptions)

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        if not isinstance(values, Mapping) or values.get("preset") != "paper":
            return values
        merged = merge(merge({}, _PAPER), values)  # A deep copy, since it changes below.
        if isinstance(propose := merged["propose"], dict) and propose.get("mode") != "reverse":
            propose.setdefault("templates", ["friend"])
        return merged

    @model_validator(mode="before")
    @classmethod
    def _reason_after_a_trigger(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and values.get("find") == "trigger":
            return merge({"strategy": {"name": "cot"}}, values)
        return values
