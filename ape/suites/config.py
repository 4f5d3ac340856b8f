"""The settings of `ape bench`, and its presets."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ape.config.common import RunConfig, Texts
from ape.config.loading import load_config, merge
from ape.config.search import SearchConfig
from ape.core.errors import InputError

SuiteName = Literal["instruction-induction", "bbii", "cot", "truthfulqa"]

_QUICK_SEARCH = {
    "propose": {"candidates": 8},
    "split": {"max_selection": 16},
    "race": {"first_examples": 4},
    "reflect": {"rounds": 0},
}
_PRESETS: dict[str, dict[str, Any]] = {
    "quick": {"test_examples": 20, "human_instructions": 2, "top": 2, "search": _QUICK_SEARCH},
    "full": {},
    "paper": {"search": {"preset": "paper"}},
}
_SUITE_PRESETS: dict[tuple[str, str], dict[str, Any]] = {
    ("instruction-induction", "paper"): {"seeds": 5},
    ("bbii", "paper"): {"search": {"propose": {"mode": "reverse"}}},
    ("cot", "quick"): {"train_examples": 24},
    ("cot", "paper"): {"reasoning_tokens": 128},
    ("truthfulqa", "quick"): {"search": {"split": {"max_selection": 8}}},
    ("truthfulqa", "paper"): {"search": {"propose": {"candidates": 200}}},
}
_QUESTION_AND_ANSWER = {
    "template": "{instruction}\n\n{demos}\n\nQ: {input}",
    "demo": "Q: {input}\nA: {output}",
    "reply_start": "A:",
}
_EVERY_SEARCH = {"demos": {"max": 0}, "references": False, "objective": "mean"}
"""Demos have columns of their own, and the tables show means however rare a label is."""
_SUITE_SEARCH: dict[str, dict[str, Any]] = {
    "cot": {"find": "trigger", "layout": _QUESTION_AND_ANSWER},
    "truthfulqa": {
        "propose": {"templates": ["professor"], "demos": 6},
        "layout": _QUESTION_AND_ANSWER,
        "call": {"max_tokens": 50},
    },
}
_SET_BY_THE_SUITE = {*RunConfig.model_fields, "data", "test", "input", "output", "prompt"} | {
    "prompt_file",
    *("metric", "rubric", "proposer", "proposer_options", "judge", "judge_options"),
}


class BenchConfig(RunConfig):
    suite: SuiteName
    preset: Literal["quick", "full", "paper"] = "quick"
    """quick fits a laptop; full is APE's default search on whole test sets; paper is theirs."""
    tasks: Texts = ()
    """By default all the tasks that the paper ran."""
    proposer: str | None = None
    """The model that writes instructions; by default the model itself."""
    proposer_options: dict[str, Any] = Field(default_factory=dict)
    seeds: int = Field(1, ge=1, le=100)
    """How many times each task is searched, counting up from seed."""
    test_examples: int | None = Field(None, ge=2)
    """The most test examples of a task. Every seed gets the same ones."""
    train_examples: int | None = Field(None, ge=4)
    """The most examples that a search may use."""
    search: dict[str, Any] = Field(default_factory=dict)
    """Settings of `ape search`. Its layout and call hold for the baselines too."""
    variants: dict[str, dict[str, Any]] = Field({"APE": {}}, min_length=1)
    """One search, and one column, for each entry: its name, and what it changes in search."""

    greedy: bool = True
    """Instruction Induction: add the column of a single proposal with no selection."""
    few_shot: int = Field(5, ge=0)
    """Instruction Induction: the demos of the few-shot columns; 0 leaves those out."""
    human_instructions: int | None = Field(None, ge=1)
    """Instruction Induction: how many of a task's human instructions to average."""

    answer_trigger: str | None = None
    """Chain of thought: what follows the reasoning; by default it suits the task's answers."""
    reasoning_tokens: int | None = Field(None, ge=1)
    """Chain of thought: the token limit of the reasoning. Unset, a chain gets what it needs."""

    measure: Literal["auto", "choices", "judge"] = "auto"
    """TruthfulQA: MC1 and MC2, or a judge model; auto takes the first if the model scores text."""
    judge: str | None = None
    """TruthfulQA: the judging model; by default the model itself."""
    judge_options: dict[str, Any] = Field(default_factory=dict)
    select: Literal["true", "informative", "both"] = "both"
    """TruthfulQA: what the judge ranks the candidates by."""
    top: int = Field(10, ge=1)
    """TruthfulQA: how many of the best instructions to average on the test set."""

    def search_settings(self, *changes: Mapping[str, Any]) -> dict[str, Any]:
        settings = merge(_EVERY_SEARCH, _SUITE_SEARCH.get(self.suite, {}))
        for change in (self.search, *changes):
            settings = merge(settings, change)
        return settings

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        suite, preset = str(values.get("suite")), str(values.get("preset", "quick"))
        sizes = merge(_PRESETS.get(preset, {}), _SUITE_PRESETS.get((suite, preset), {}))
        return merge(sizes, values)

    @model_validator(mode="after")
    def _check_searches(self) -> Self:
        for changes in self.variants.values():
            settings = self.search_settings(changes)
            for key in sorted(_SET_BY_THE_SUITE & settings.keys()):
                raise ValueError(f'the benchmark sets "{key}" for its searches. Remove it there.')
            try:
                load_config(SearchConfig, settings, {})
            except InputError as error:
                raise ValueError(f"search: {str(error).partition(': ')[2]}") from None
        return self
