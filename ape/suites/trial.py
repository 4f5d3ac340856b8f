"""One task at one seed: its searches and evaluations, all charged to the benchmark's budget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ape.api.evaluating import evaluate
from ape.api.searching import search
from ape.api.task import MetricSpec, prepare_task
from ape.backends.base import Backend
from ape.config.loading import load_config, merge
from ape.config.search import SearchConfig
from ape.core.errors import NoProposal
from ape.core.events import Event, OnEvent
from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.data.reading import read_examples
from ape.programs.task import Task
from ape.suites.config import BenchConfig
from ape.suites.records import Column, Scores, average
from ape.suites.task import SuiteTask, sample

FEWEST_TESTED = 2
"""A search has to end with a test."""


@dataclass(frozen=True)
class Models:
    target: Backend
    proposer: Backend
    judge: Backend


@dataclass
class Trial:
    config: BenchConfig
    models: Models
    task: SuiteTask
    seed: int
    folder: Path
    """Each search and evaluation gets a run folder of its own in here."""
    on_event: OnEvent
    notes: list[str] = field(default_factory=list)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """The task's own settings for every column, which the config's win over."""
    _runs: int = 0

    @cached_property
    def train(self) -> list[Example]:
        return sample(self.task.train, self.config.train_examples, self.task.name, self.seed)

    @cached_property
    def test(self) -> list[Example]:
        return sample(self.task.test, self.config.test_examples, self.task.name)

    def settings(self, *changes: Mapping[str, Any]) -> dict[str, Any]:
        return merge(self.defaults, self.config.search_settings(*changes))

    @cached_property
    def setup(self) -> Task:
        """The layout and call settings that a search of this task settles on."""
        config = load_config(SearchConfig, self.settings(), {})
        examples = [*self.train, *self.test]
        dataset = read_examples(examples)
        return prepare_task(config, dataset, self.models.target, metric="exact_match")

    @cached_property
    def call(self) -> dict[str, Any]:
        """The protocol's token limit, which is not raised for a reply that it cuts."""
        return {"max_tokens": self.setup.decoding(self.prompt(""))["max_tokens"]}

    def prompt(self, instruction: str, demos: Sequence[Example] = ()) -> Prompt:
        return Prompt(instruction, tuple(demos), self.setup.layout)

    def search(
        self,
        name: str,
        *changes: Mapping[str, Any],
        metric: MetricSpec | None = None,
        is_tested: bool = True,
    ) -> list[Prompt]:
        """The candidates, best first. Its own test is free only where the columns repeat it."""
        settings = {
            "config": merge({"call": self.call}, self.settings(*changes)),
            "test": self.test if is_tested else self.test[:FEWEST_TESTED],
            "metric": metric or self.task.metric,
            "model": self.models.target,
            "proposer": self.models.proposer,
            "seed": self.seed,
        }
        return self._find(name, settings)

    def _find(self, name: str, settings: Mapping[str, Any]) -> list[Prompt]:
        """If the proposer gives no candidate, that is no instruction."""
        try:
            result = search(self.train, **settings, **self._inner_run("search", name))
        except NoProposal:
            self.notes.append(f"{name}: no usable proposal, so it is scored with none.")
            return [self.prompt("")]
        return [found.as_prompt() for found in result.candidates]

    def evaluate(
        self, prompts: Sequence[Prompt | str], metric: MetricSpec | None = None, **settings: Any
    ) -> list[Scores]:
        """Every row's scores on the test examples."""
        shared = self.settings()
        call = self.call | shared.get("call", {})
        evaluation = evaluate(
            prompts,
            self.test,
            config={"call": call, "layout": shared.get("layout", {}), "noise_floor": False},
            metric=metric or self.task.metric,
            model=self.models.target,
            seed=self.seed,
            **self._inner_run("eval", "Test"),
            **settings,
        )
        return [row.scores for row in evaluation.rows]

    def compare(
        self, rivals: Mapping[str, Sequence[Prompt]], metric: MetricSpec | None = None
    ) -> list[Column]:
        """A column for each name, with the mean of its prompts."""
        prompts = distinct(rivals)
        return to_columns(rivals, dict(zip(prompts, self.evaluate(prompts, metric), strict=True)))

    def _inner_run(self, kind: str, name: str) -> dict[str, Any]:
        def relay(event: Event) -> None:
            # An inner run's notes are many, and stay in its folder.
            if event.kind != "note":
                self.on_event(replace(event, text=f"{name}, {event.text}"))

        self._runs += 1
        return {"out": self.folder / f"{self._runs}-{kind}", "cache": False, "on_event": relay}


def distinct(rivals: Mapping[str, Sequence[Prompt]]) -> list[Prompt]:
    return list(dict.fromkeys(prompt for prompts in rivals.values() for prompt in prompts))


def to_columns(
    rivals: Mapping[str, Sequence[Prompt]], scores: Mapping[Prompt, Scores], measure: str = "score"
) -> list[Column]:
    return [
        Column(
            name,
            tuple(prompt.instruction for prompt in prompts),
            average(scores[prompt] for prompt in prompts),
            measure,
        )
        for name, prompts in rivals.items()
    ]
