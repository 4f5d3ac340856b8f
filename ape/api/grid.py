"""The rows of an evaluation: planning them, and running them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from ape.api.run import Model, Run
from ape.api.task import MetricSpec, check_shaping, prepare_task
from ape.config.eval import EvalConfig
from ape.core.errors import InputError
from ape.core.events import OnEvent, Progress
from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.replies import Failure
from ape.core.seeds import derive_seed
from ape.data.profile import AnswerProfile
from ape.score.strategies.scorer import StrategyScorer
from ape.score.strategies.trials import Trial, grade_pools
from ape.score.task import Task

MAX_ROWS = 1000


@dataclass
class Entry:
    """One row of the grid, with a result for each example once it has run."""

    prompt: Prompt
    scorer: StrategyScorer
    label: str
    trials: Sequence[Trial | Failure] = ()
    second_seed: Sequence[Trial | Failure] = ()

    @property
    def has_curve(self) -> bool:
        # An adaptive pool ends when it looks settled, so its samples are not independent.
        return self.scorer.options.name in ("self_consistency", "best_of_n")


@dataclass
class Grid:
    examples: Sequence[Example]
    groups: list[list[Entry]] = field(default_factory=list)
    """Rows that differ only in their prompt, which run as one batch."""

    @property
    def entries(self) -> list[Entry]:
        return [entry for group in self.groups for entry in group]

    def run(self, on_event: OnEvent, *, noise_floor: bool) -> None:
        for number, group in enumerate(self.groups, 1):
            stage = f"Answering {number}/{len(self.groups)}"
            for entry, trials in zip(group, self._try(group, stage, on_event), strict=True):
                entry.trials = trials
        # Last, so that a tight budget goes to the rows themselves.
        sampled = [group for group in self.groups if noise_floor and group[0].scorer.is_random]
        for number, group in enumerate(sampled, 1):
            stage = f"Second seed {number}/{len(sampled)}"
            seed = derive_seed(group[0].scorer.task.seed, "second")
            for entry, trials in zip(group, self._try(group, stage, on_event, seed), strict=True):
                entry.second_seed = trials

    def _try(
        self, group: Sequence[Entry], stage: str, on_event: OnEvent, seed: int | None = None
    ) -> list[list[Trial | Failure]]:
        scorer = group[0].scorer
        prompts = list(dict.fromkeys(entry.prompt for entry in group))
        # Example by example, so that a budget which runs out leaves complete pairs.
        jobs = [(prompt, example) for example in self.examples for prompt in prompts]
        progress = Progress(on_event, stage, len(jobs))
        pools = scorer.answer(jobs, progress.advance, seed)
        trials = grade_pools(scorer.task, pools, every_sample=group[0].has_curve and seed is None)
        progress.end()
        return [trials[prompts.index(entry.prompt) :: len(prompts)] for entry in group]


def check_size(prompts: int, models: int, config: EvalConfig) -> None:
    if (rows := prompts * models * len(config.strategies) * len(config.calls)) > MAX_ROWS:
        raise InputError(f"This grid has {rows:,} rows, and the limit is {MAX_ROWS:,}. Split it.")


def plan_grid(
    prompts: Sequence[str | Prompt],
    models: Sequence[tuple[Model, Mapping[str, Any]]],
    examples: Sequence[Example],
    profile: AnswerProfile,
    metric: MetricSpec | None,
    config: EvalConfig,
    run: Run,
) -> Grid:
    """Open every model and check every row before any of them runs."""
    grid = Grid(examples)
    for model, strategy, changes in product(models, config.strategies, config.calls):
        backend = run.backend(*model)
        given = changes.model_dump(exclude_none=True)
        call = config.call.model_copy(update=given)
        task = prepare_task(
            config, examples, run, backend, metric=metric, call=call, profile=profile
        )
        scorer = StrategyScorer(task, strategy)
        check_shaping(call, sampled=scorer.is_random)
        shared = [
            backend.name if len(models) > 1 else "",
            strategy.label if len(config.strategies) > 1 or strategy.name != "direct" else "",
            " ".join(f"{key}={_show(value)}" for key, value in given.items()),
        ]
        group = []
        for prompt in (_as_prompt(prompt, task) for prompt in prompts):
            names_prompt = len(prompts) > 1 or not any(shared)
            parts = [_name(prompt) if names_prompt else "", *shared]
            group.append(Entry(prompt, scorer, " | ".join(filter(None, parts))))
        grid.groups.append(group)
    return grid


def _as_prompt(prompt: str | Prompt, task: Task) -> Prompt:
    if isinstance(prompt, str):
        return task.prompt(prompt)
    if prompt.layout.chat and prompt.layout.reply_start and not task.backend.supports("prefill"):
        raise InputError(
            f"This prompt begins the model's reply, which {task.backend.name} does not allow. "
            'Pass its instruction alone, or give it a layout with reply_start="".'
        )
    return prompt


def _name(prompt: Prompt) -> str:
    demos = f" + {len(prompt.demos)} demos" if prompt.demos else ""
    return f"{prompt.instruction or '(no instruction)'}{demos}"


def _show(value: object) -> str:
    return repr(list(value) if isinstance(value, tuple) else value)
