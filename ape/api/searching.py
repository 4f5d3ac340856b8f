"""`ape.search` and its dry run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from ape.api.notes import closing_notes, describe_plan, describe_strategy
from ape.api.result import SearchResult
from ape.api.run import Run, open_run
from ape.api.task import (
    check_shaping,
    load_examples,
    open_companion,
    prepare_task,
    require_model,
    with_labels,
)
from ape.api.triggers import plan_trigger_search
from ape.backends.base import Backend
from ape.config.loading import ConfigSource, load_config
from ape.config.search import SearchConfig
from ape.core.errors import InputError
from ape.core.events import Event, OnEvent, ignore_event
from ape.core.replies import Usage
from ape.core.results import Findings
from ape.core.seeds import derive_rng
from ape.core.templates import slots
from ape.data.profile import profile_answers
from ape.data.splits import split_examples
from ape.optimize.allowance import Allowance
from ape.optimize.held_out import run_held_out_test
from ape.optimize.loop import Search
from ape.optimize.planning import Plan, plan_search, slack_for
from ape.optimize.problem import Method, Problem
from ape.propose.asking import Proposer
from ape.runs import holds_file
from ape.score.cells import Scorer
from ape.score.scorers import make_scorer
from ape.score.task import Task

_OBJECT_SETTINGS = ("model", "proposer", "metric", "test")
"""In Python these may be live objects, which a config cannot hold."""
_PATIENT_TOKENS = 1024


@dataclass(frozen=True)
class Estimate:
    """What a search is expected to cost if it runs to its end with nothing cached."""

    usage: Usage
    parts: dict[str, Usage]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Prepared:
    config: SearchConfig
    run: Run
    plan: Plan
    search: Search
    notes: list[str]
    on_event: OnEvent


def search(
    examples: object = None,
    *,
    config: ConfigSource = None,
    on_event: OnEvent | None = None,
    **settings: Any,
) -> SearchResult:
    """Find the best prompt for the examples, and test it on some that the search never saw.

    `examples` is a file, pairs, dicts or a DataFrame. `config` is a YAML file or a mapping, and
    `settings` override its keys: `model="hf:..."`, `prompt="..."`, `budget={"usd": 1}`.
    `model` and `proposer` may also be a `Backend` or a function, `metric` a function, and `test`
    examples of your own. `on_event` gets each `Event` of the run.
    """
    started = time.monotonic()
    with _prepare(examples, config, settings, on_event, dry=False) as prepared:
        run, problem, task = prepared.run, prepared.plan.problem, prepared.plan.problem.task
        winner = prepared.search.run()
        test, outcomes, cut_short = run_held_out_test(problem, winner, prepared.on_event)
        candidates = prepared.search.candidates()
        for note in closing_notes(outcomes, run.failed_calls):
            prepared.on_event(Event("note", note))
        findings = Findings(
            status="budget_exhausted" if prepared.search.exhausted or cut_short else "complete",
            best=candidates[0],
            candidates=candidates,
            baseline=problem.baseline,
            test=test,
            outcomes=outcomes,
            stages=prepared.search.stages(),
            usage=run.ledger.spent,
            cached_calls=run.cached_calls,
            failed_calls=run.failed_calls,
            seconds=time.monotonic() - started,
            model=task.backend.name,
            proposer=problem.proposer.backend.name,
            metric=task.metric.name,
            scorer=prepared.config.scorer,
            strategy=prepared.config.strategy.label,
            call={k: list(v) if k == "stop" else v for k, v in task.decoding.items()},
            multiline=task.multiline,
            notes=tuple(prepared.notes),
        )
        run.write_json("cells.json", _cell_records(prepared.search))
        run.write_json("result.json", findings)
    return SearchResult(**vars(findings), folder=run.folder)


def estimate(examples: object = None, *, config: ConfigSource = None, **settings: Any) -> Estimate:
    """The dry run of `search`, with the same arguments: it calls no model and writes nothing."""
    with _prepare(examples, config, settings, None, dry=True) as prepared:
        return Estimate(prepared.plan.cost, prepared.plan.costs, tuple(prepared.notes))


@contextmanager
def _prepare(
    source: object,
    config_source: ConfigSource,
    settings: dict[str, Any],
    on_event: OnEvent | None,
    *,
    dry: bool,
) -> Iterator[_Prepared]:
    """Check everything that can be known before the first call, and plan the search."""
    objects = {
        name: settings.pop(name)
        for name in _OBJECT_SETTINGS
        if not isinstance(settings.get(name), str | PathLike | None)
    }
    config = load_config(SearchConfig, config_source, settings)
    model = require_model(objects.get("model", config.model))
    notes: list[str] = []

    def tell(event: Event) -> None:
        if event.kind == "note":
            notes.append(event.text)
        (on_event or ignore_event)(event)

    dataset = load_examples(config.data if source is None else source, config)
    examples, remarks, own_test = dataset.examples, dataset.notes, None
    if (test_source := objects.get("test", config.test)) is not None:
        test_set = load_examples(test_source, config)
        own_test, remarks = test_set.examples, [*remarks, *test_set.notes]
    profile = profile_answers([*examples, *(own_test or ())])
    splits = split_examples(
        examples, own_test, config.split, derive_rng(config.seed), stratify=bool(profile.labels)
    ).transformed(lambda part: with_labels(part, profile))
    for remark in (*remarks, *splits.notes):
        tell(Event("note", remark))

    names = {key: _name_of(value) for key, value in objects.items() if key != "test"}
    if not dry and None in (identity for _, identity in names.values()):
        _refuse_finished_folder(config)
    with open_run("search", config, [splits, names], on_event=tell, dry=dry) as run:
        target = run.backend(model, config.model_options)
        writer = objects.get("proposer", config.proposer)
        proposing = open_companion(
            run, writer, config.proposer_options, model, config.model_options
        )
        task = prepare_task(
            config, splits.pool, run, target, metric=objects.get("metric"), profile=profile
        )
        check_shaping(config.call, sampled=config.strategy.draws_several)
        if "instruction" not in slots(task.layout.template):
            raise InputError("Bad layout: the template needs the slot {instruction}.")
        for_trigger = config.find == "trigger"
        problem = Problem(
            task,
            make_scorer("accuracy" if for_trigger else config.scorer, task, config.strategy),
            make_scorer("accuracy", task, config.strategy),
            Proposer(proposing, config.propose, config.seed, _about(config), task.labels),
            splits,
            task.prompt(dataset.with_input_slot(config.prompt.strip())),
            _patient_tester(config, task),
        )
        method = Method(
            config.propose.candidates, config.race, config.resample, config.reflect, config.demos
        )
        allowance = Allowance(run.ledger, slack_for(problem))
        if for_trigger:
            plan, prepared_search, scorer = plan_trigger_search(
                config, problem, method, allowance, tell, dry=dry
            )
            config = config.model_copy(update={"scorer": scorer})
        else:
            plan = plan_search(problem, method, allowance)
            prepared_search = Search(plan.problem, plan.method, allowance, tell)
            tell(Event("note", describe_plan(plan, method, problem)))
        if config.strategy.name != "direct":
            tell(Event("note", describe_strategy(config.strategy.label)))
        yield _Prepared(config, run, plan, prepared_search, notes, tell)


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


def _patient_tester(config: SearchConfig, task: Task) -> Scorer | None:
    """Only a user's prompt that may write freely, under a limit that APE chose, needs one."""
    begun = task.layout.begins_reply
    if begun or config.call.max_tokens or not config.prompt or config.strategy.name != "direct":
        return None
    limit = task.decoding["max_tokens"] + _PATIENT_TOKENS
    return make_scorer("accuracy", replace(task, decoding={**task.decoding, "max_tokens": limit}))


def _about(config: SearchConfig) -> str:
    parts = {"The task": config.description, "The instruction in use now": config.prompt}
    return "\n".join(f"{title}: {text.strip()}" for title, text in parts.items() if text.strip())


def _cell_records(search: Search) -> dict[str, object]:
    """Every selection cell that was paid for, with rows in the order of the candidates."""
    rows = [
        [
            {"example": at, "score": c.score, "logprob": c.logprob, "output": c.output}
            for at, c in row
        ]
        for row in (sorted(search.board.row(prompt).items()) for prompt in search.ranking())
    ]
    return {"examples": search.board.examples, "rows": rows}
