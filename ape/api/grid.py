"""The rows of an evaluation: planning them, and filling their table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, product

from ape.api.models import ModelSpec, open_companion
from ape.api.run import Run
from ape.api.task import (
    MetricSpec,
    check_sendable,
    check_shaping,
    check_strategy,
    prepare_task,
    users_prompt,
)
from ape.api.users_program import as_candidate, open_code
from ape.config.eval import EvalConfig
from ape.config.named import NamedOptions
from ape.core.errors import InputError
from ape.core.events import OnEvent
from ape.core.prompts import Prompt
from ape.core.seeds import derive_seed
from ape.core.text import clip
from ape.core.user_prompts import UserPrompt
from ape.data.reading import Dataset
from ape.programs.functions.program import UserProgram
from ape.programs.strategies.program import StrategyProgram
from ape.score.profile import AnswerProfile
from ape.table import ScoreTable

MAX_ROWS = 1000
_FIRST_BATCH, _LARGE = 16, 100

RowPrompt = UserPrompt | Prompt | Mapping[str, NamedOptions]
RowProgram = StrategyProgram | UserProgram
RowKey = tuple[RowProgram, Prompt]


@dataclass(frozen=True)
class Entry:
    """One row of the grid."""

    label: str
    prompt: Prompt
    program: RowProgram
    second_seed: StrategyProgram | None
    """The same program with other random streams, if it samples."""

    @property
    def key(self) -> RowKey:
        return self.program, self.prompt


def second_keys(entries: Iterable[Entry]) -> list[RowKey]:
    return [(entry.second_seed, entry.prompt) for entry in entries if entry.second_seed]


def check_size(prompts: int, models: int, config: EvalConfig) -> None:
    if (rows := prompts * models * len(config.strategies) * len(config.calls)) > MAX_ROWS:
        raise InputError(f"This grid has {rows:,} rows, and the limit is {MAX_ROWS:,}. Split it.")


def plan_grid(
    prompts: Sequence[RowPrompt],
    models: Sequence[ModelSpec],
    dataset: Dataset,
    profile: AnswerProfile,
    metric: MetricSpec | None,
    config: EvalConfig,
    run: Run,
    names: Mapping[Prompt, str],
    tell: OnEvent,
) -> list[Entry]:
    """Open every model and check every row before any of them runs."""
    entries: list[Entry] = []
    for model, strategy, changes in product(models, config.strategies, config.calls):
        backend, given = run.backend(*model), changes.model_dump(exclude_none=True)
        own = config.model_copy(update={"call": config.call.model_copy(update=given)})
        judge = partial(open_companion, run, config.judge, config.judge_options, model)
        task = prepare_task(own, dataset, backend, judge, metric=metric, profile=profile)
        # An adaptive vote ends when it looks settled, so its samples give no curve.
        has_curve = strategy.name in ("self_consistency", "best_of_n")
        program, again = StrategyProgram(task, strategy, grades_all=has_curve), None
        check_strategy(strategy, task, dataset)
        check_shaping(own.call, sampled=program.sampler.is_random)
        if config.noise_floor and program.sampler.is_random:
            again = StrategyProgram(replace(task, seed=derive_seed(task.seed, "second")), strategy)
        shared = [
            backend.name if len(models) > 1 else "",
            strategy.label if len(config.strategies) > 1 or strategy.name != "direct" else "",
            " ".join(f"{key}={_show(value)}" for key, value in given.items()),
        ]
        for number, written in enumerate(prompts):
            if isinstance(written, Mapping):
                code, prompt = (
                    open_code(own, written, task, dataset, run, model, tell),
                    as_candidate(written),
                )
                # A later row may fail through its own prompts, where it has the first row's names.
                first = entries[0].prompt if entries else prompt
                own_prompts = first if first.prompts.keys() == written.keys() else prompt
                runner = UserProgram(task, code, own_prompts, len(dataset.examples))
                label = names.get(prompt) or f"prompts {number + 1}"
                entries.append(
                    Entry(" | ".join(filter(None, [label, *shared])), prompt, runner, None)
                )
                continue
            if isinstance(written, Prompt):
                prompt = check_sendable(written, dataset, backend)
            else:
                prompt = users_prompt(written, own, dataset, task)
            parts = [
                names.get(prompt) or _name(prompt) if len(prompts) > 1 or not any(shared) else "",
                *shared,
            ]
            entries.append(Entry(" | ".join(filter(None, parts)), prompt, program, again))
    return entries


def fill_grid(table: ScoreTable[RowKey], entries: Sequence[Entry]) -> None:
    """Rows that differ only in their prompt run together. Second seeds get what budget is left."""
    firsts = [entry.key for entry in entries]
    everything = range(len(table.examples))
    for title, keys in (("Answering", firsts), ("Second seed", second_keys(entries))):
        groups = [(p, {key: key[1] for key in own}) for p, own in groupby(keys, lambda k: k[0])]
        for number, (program, prompts) in enumerate(groups, 1):
            name = f"{title} {number}/{len(groups)}"
            # A few replies show how much room a prompt needs, so that the rest are paid for once.
            # A program that is broken shows it there too.
            is_unsure = isinstance(program, UserProgram) or (
                program.sampler.may_raise_limit and not program.sampler.is_random
            )
            if is_unsure and len(everything) >= _LARGE:
                table.fill(program, prompts, everything[:_FIRST_BATCH], f"{name}, a start").end()
            table.fill(program, prompts, everything, name).end()


def _name(prompt: Prompt) -> str:
    demos = f" + {len(prompt.demos)} demos" if prompt.demos else ""
    return f"{prompt.instruction or '(no instruction)'}{demos}"


def _show(value: object) -> str:
    return clip(repr(list(value) if isinstance(value, tuple) else value), 60)
