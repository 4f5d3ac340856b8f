"""Everything about a search that can be settled and checked before its first call."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from ape.api.guessing import Guesser
from ape.api.models import ModelSpec, open_companion, open_proposer, require_model
from ape.api.notes import opening_notes
from ape.api.posing import check_editing, check_task, load_search_config, pose
from ape.api.run import Run, open_run
from ape.api.search_data import load_search_data
from ape.api.task import (
    check_sendable,
    check_shaping,
    check_strategy,
    note_unfilled,
    prepare_task,
    users_prompt,
)
from ape.api.users_program import as_candidate, open_code
from ape.backends.base import Backend
from ape.config.loading import ConfigSource
from ape.config.prompt_source import PromptSource
from ape.config.search import SearchConfig
from ape.core.errors import InputError
from ape.core.events import Event, OnEvent, ignore_event
from ape.core.prompts import Prompt
from ape.core.templates import escape, slots
from ape.core.text import clip
from ape.core.user_prompts import Columns
from ape.optimize.problem import Method, Problem
from ape.optimize.spending import Spending
from ape.optimize.state import SearchState
from ape.programs.task import Task
from ape.propose.demos import DemoProposer
from ape.propose.induction import InductionProposer
from ape.propose.reflection import ReflectionProposer
from ape.propose.resampling import ResampleProposer
from ape.propose.triggers import TriggerWriter, trigger_options
from ape.propose.writer import Writer
from ape.runs import holds_file
from ape.score.judge import JudgeMetric
from ape.score.objectives import MEAN, load_objective
from ape.table import ScoreTable

_OBJECT_SETTINGS = ("model", "proposer", "metric", "objective", "test", "must_pass")
"""In Python these may be live objects, which a config cannot hold."""
_LONGEST_CONTEXT = 1500


@dataclass
class Prepared:
    config: SearchConfig
    run: Run
    problem: Problem
    writer: Writer
    sources: dict[str, PromptSource]
    columns: Columns
    notes: list[str]
    on_event: OnEvent
    verdict_judge: str

    @property
    def method(self) -> Method:
        config, problem, writer = self.config, self.problem, self.writer
        race = config.race
        if problem.ranks_by_probability:  # No example is simply right under that scorer.
            race = race.model_copy(update={"easy_examples_last": False})
        return Method(
            writer,
            InductionProposer(writer, problem.splits.pool),
            ResampleProposer(writer, config.resample),
            ReflectionProposer(writer, problem.tester, config.reflect),
            DemoProposer(problem.task, problem.splits, config.demos),
            race,
            spends_budget=config.budget.is_set and config.preset != "paper",
            is_plain=config.preset == "paper" or config.find == "trigger",
        )

    def new_state(self) -> SearchState:
        splits, seed = self.problem.splits, self.config.seed
        objective = self.problem.objective
        ranking = MEAN if self.problem.ranks_by_probability else objective
        selection = ScoreTable[Prompt](splits.selection, self.on_event, seed, ranking)
        return SearchState(selection, ScoreTable(splits.test, self.on_event, objective=objective))

    def spending(self, state: SearchState) -> Spending:
        method = self.method
        guesses = Guesser(self.config, self.problem, method).guesses()
        return Spending(self.run.ledger, self.problem, guesses, state, method.spends_budget)

    def begin(self) -> None:
        """Refuse a budget that is too small, and say what the search will do."""
        ledger, method = self.run.ledger, self.method
        least = self.spending(self.new_state()).least(method.race)
        if ledger.room().holds(least) < 1:
            least *= 1.15
            dollars = f", ${least.usd:.4f}" if least.usd else ""
            raise InputError(
                "The budget is too small for a search that means anything. The smallest one takes "
                f"about {least.calls:,.0f} calls, {least.tokens:,.0f} tokens{dollars}. "
                "Raise the cap."
            )
        for note in opening_notes(self.config, self.problem, method):
            self.tell(note)

    def tell(self, note: str) -> None:
        self.on_event(Event("note", note))


@contextmanager
def prepare_search(
    source: object,
    config_source: ConfigSource,
    settings: dict[str, Any],
    on_event: OnEvent | None,
    *,
    dry: bool,
) -> Iterator[Prepared]:
    objects = {
        name: settings.pop(name)
        for name in _OBJECT_SETTINGS
        if not isinstance(settings.get(name), str | PathLike | None)
    }
    config, kept = load_search_config(config_source, settings)
    target = require_model(objects.get("model", config.model)), config.model_options
    notes: list[str] = []

    def tell(event: Event) -> None:
        if event.kind == "note":
            notes.append(event.text)
        (on_event or ignore_event)(event)

    data = load_search_data(source, config, objects)
    dataset, splits, required, profile = data.dataset, data.splits, data.required, data.profile
    metric = objects.get("metric")
    if dataset.system and not (config.prompt or config.program):
        config = config.model_copy(update={"prompt": escape(dataset.system)})
        kept = {"": PromptSource.of_setting(config.prompt)}
        tell(Event("note", "The system message that all rows share is your starting prompt."))
    elif dataset.system:
        tell(Event("note", "Your prompt takes the place of the rows' system message."))
    for remark in (*data.notes, *check_editing(config, required)):
        tell(Event("note", remark))

    names = {
        key: _name_of(value) for key, value in objects.items() if key not in ("test", "must_pass")
    }
    live = {"program": config.program} | {key: one.model for key, one in config.prompts.items()}
    names |= {f"{key}.": _name_of(x) for key, x in live.items() if not isinstance(x, str | None)}
    if not dry and None in (identity for _, identity in names.values()):
        _refuse_finished_folder(config)
    with open_run(
        "search", config, [splits, names, required], on_event=tell, dry=dry, goes_on=True
    ) as run:

        def judge() -> Backend:
            return open_companion(run, config.judge, config.judge_options, target)

        backend = run.backend(*target)
        proposer = objects.get("proposer", config.proposer)
        others = [config.judge, config.verdict_judge, *(p.model for p in config.prompts.values())]
        proposing = open_proposer(run, proposer, config.proposer_options, target, others)
        # Prompts are written from the task's labels, so one that is only held out is none of them.
        seen = {
            a.casefold() for e in (*splits.pool, *splits.selection, *required) for a in e.answers
        }
        known = replace(profile, labels=tuple(x for x in profile.labels if x.casefold() in seen))
        task = prepare_task(config, dataset, backend, judge, metric=metric, profile=known)
        check_shaping(config.call, sampled=config.strategy.draws_several)
        if "instruction" not in slots(task.layout.template):
            raise InputError("Bad layout: the template needs the slot {instruction}.")
        check_task(config, task)
        check_strategy(config.strategy, task, dataset)
        own, code = check_sendable(Prompt("", layout=task.layout), dataset, backend), None
        if config.prompts:
            own = as_candidate(config.prompts)
            code = open_code(config, config.prompts, task, dataset, run, target, tell)
        elif config.prompt:
            own = users_prompt(config.prompt, config, dataset, task)
        for remark in note_unfilled(config.prompt, dataset):
            tell(Event("note", remark))
        second = _second_judge(config, task, run, target)
        examined = replace(task, metric=second) if second else None
        columns = dataset.columns
        problem = pose(
            config, task, splits, own, columns, required, data.test_file_size, code, examined
        )
        objective = load_objective(
            objects.get("objective", config.objective),
            [*splits.pool, *splits.selection],
            config.min_precision,
        )
        problem = replace(problem, objective=objective)
        if not (metric or config.metric):
            tell(Event("note", f"The metric is {profile.metric}, because {profile.reason}."))
        writer = _writer(config, proposing, problem, columns, run, tell)
        yield Prepared(
            config,
            run,
            problem,
            writer,
            kept,
            columns,
            notes,
            tell,
            second.backend.name if second else "",
        )


def _writer(
    config: SearchConfig,
    proposer: Backend,
    problem: Problem,
    columns: Columns,
    run: Run,
    tell: OnEvent,
) -> Writer:
    shared: dict[str, Any] = {"ledger": run.ledger, "on_event": tell, "blank": problem.blank}
    if config.find == "trigger":
        options = trigger_options(config.propose, as_in_paper=config.preset == "paper")
        return TriggerWriter(proposer, options, config.seed, config.description, **shared)
    about = config.description.strip() and f"The task: {config.description.strip()}"
    in_use = clip(problem.baseline.instruction.strip(), _LONGEST_CONTEXT)
    context, labels = in_use and f"The instruction in use now: {in_use}", problem.task.labels
    return Writer(proposer, config.propose, config.seed, about, labels, columns, context, **shared)


def _second_judge(
    config: SearchConfig, task: Task, run: Run, target: ModelSpec
) -> JudgeMetric | None:
    if not (config.verdict_judge or config.verdict_judge_options):
        return None
    if not isinstance(task.metric, JudgeMetric):
        raise InputError("verdict_judge is a second judge for a rubric. Add --rubric.")
    backend = open_companion(run, config.verdict_judge, config.verdict_judge_options, target)
    if backend is task.metric.backend:
        raise InputError(f"{backend.name} is the search's judge. Name another as verdict_judge.")
    return JudgeMetric(backend, config.rubric)


def _name_of(value: object) -> tuple[str, str | None]:
    """A live object's name, and its identity if it has one that vouches for its behaviour."""
    name = getattr(value, "name", None) or getattr(value, "__qualname__", type(value).__name__)
    return str(name), value.identity() if isinstance(value, Backend) else None


def _refuse_finished_folder(config: SearchConfig) -> None:
    if config.out and holds_file(config.out, "result.json"):
        raise InputError(
            f"{config.out} holds a finished search, and APE cannot tell whether your function or "
            "Backend has changed since. Name another folder, or delete that one."
        )
