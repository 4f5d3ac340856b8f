"""The settings of a search."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ape.config.common import TaskConfig
from ape.config.loading import merge
from ape.config.named import NamedPrompts
from ape.config.prompts import PromptSetting
from ape.core.templates import slots
from ape.data.splits import SplitOptions
from ape.optimize.racing import RaceOptions
from ape.programs.loading import ScorerName
from ape.programs.strategies.options import StrategyOptions
from ape.propose.demos import DemoOptions
from ape.propose.options import ProposeOptions
from ape.propose.reflection import ReflectOptions
from ape.propose.resampling import ResampleOptions

_PAPER = {
    "propose": {"candidates": 50, "list_labels": False},
    "race": {
        "first_examples": 8,
        "keep": 0.4,
        "finalists": 3,
        "drop_clear_losers": False,
        "easy_examples_last": False,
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
    prompt: PromptSetting = ""
    """Your prompt today, as text or messages. It is the baseline, and what gets edited."""
    prompt_file: Path | None = None
    """In place of prompt: a text file, or a JSON or YAML list of messages."""
    prompts: NamedPrompts = Field(default_factory=dict)
    """With program: its prompts by name."""
    must_pass: Path | None = None
    """Examples that your prompt gets right, and that no edit may break."""
    shorten: bool = False
    """Look for the cheapest prompt that is as good as yours, instead of a better one."""
    margin: float = Field(0.05, gt=0, le=0.5)
    """With shorten: how much worse, on the 0 to 1 scale, the held-out interval may allow."""
    references: bool = True
    """With no prompt, also test the commonest answer and five random demos."""
    description: str = ""
    """What the task is, for the proposer."""
    proposer: str | None = None
    """The model that writes instructions; by default the model itself."""
    proposer_options: dict[str, Any] = Field(default_factory=dict)
    verdict_judge: str | None = None
    """A second judge, for the held-out test alone, so that pleasing the first one wins nothing."""
    verdict_judge_options: dict[str, Any] = Field(default_factory=dict)
    objective: str | None = None
    """mean, macro_f1, balanced_accuracy, recall:LABEL or module:function; by default inferred."""
    min_precision: float = Field(0.5, gt=0, le=1)
    """With recall:LABEL: the floor on that label's precision."""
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

    @property
    def edits_prompt(self) -> bool:
        has_prompt = bool(self.prompt or self.prompts)
        return has_prompt and self.preset != "paper" and self.find == "instruction"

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
            defaults = {"strategy": {"name": "cot"}, "reflect": {"rounds": 0}, "demos": {"max": 0}}
            return merge(defaults, values)
        return values

    @model_validator(mode="after")
    def _check_trigger_search(self) -> Self:
        unused = {
            "scorer=labels": self.scorer == "labels",
            f"the strategy {self.strategy.name}": self.strategy.name != "cot",
            "{instruction} in strategy.trigger": bool(slots(self.strategy.trigger)),
            "reflect": self.reflect.rounds != 0,
            "demos": self.demos.max != 0 or self.demos.nearest > 0,
        }
        for name, is_set in unused.items():
            if is_set and self.find == "trigger":
                raise ValueError(f"a search for a trigger has no use for {name}. Remove it.")
        return self


def search_schema() -> dict[str, object]:
    """The JSON Schema, which editors use to check and complete a config."""
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **SearchConfig.model_json_schema()}
