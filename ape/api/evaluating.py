"""`ape.evaluate`: prompts, models, call settings and strategies, compared on the same examples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ape.api.comparing import compare, find_shortfalls
from ape.api.grid import RowKey, check_size, fill_grid, plan_grid
from ape.api.models import Models, choose_models, describe_models
from ape.api.notes import describe_calls
from ape.api.run import open_run
from ape.api.saved_runs import load_runs
from ape.api.task import MetricSpec, has_tools, note_unfilled, with_labels
from ape.api.users_program import NamedTexts, with_texts_of
from ape.config.eval import EvalConfig
from ape.config.loading import ConfigSource, load_config, merge
from ape.config.prompts import check_prompt, read_prompt_file
from ape.core.errors import InputError
from ape.core.events import Event, OnEvent, ignore_event
from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.seeds import derive_rng
from ape.core.templates import escape
from ape.core.user_code import import_function
from ape.core.user_prompts import UserPrompt
from ape.results.evaluation import Evaluation
from ape.score.health import Requirement, require_function, require_pattern
from ape.score.profile import profile_answers
from ape.table import ScoreTable

_Given = str | Prompt | Sequence[Mapping[str, str]] | Mapping[str, Any]


def evaluate(
    prompts: _Given | Sequence[_Given] | None = None,
    examples: object = None,
    *,
    model: Models | None = None,
    metric: MetricSpec | None = None,
    config: ConfigSource = None,
    on_event: OnEvent | None = None,
    **settings: Any,
) -> Evaluation:
    """Score a row for every model, strategy, call and prompt; prompts vary fastest.

    `examples` is whatever `ape.search` takes, and `model` one model or a list of them.
    `settings` are the keys of `EvalConfig`, and win over `config`. With `program`, each of the
    prompts is a mapping from names to texts, or a search's `best`.
    """
    named = {"metric": metric} if isinstance(metric, str) else {}
    options = load_config(EvalConfig, config, settings | named)
    if options.program and prompts is not None:
        options, prompts = _with_named_prompts(options, prompts), None
    objects = [name for name, value in (("model", model), ("metric", metric)) if value]
    saved = load_runs(options, objects)
    if saved.settings:
        options = load_config(
            EvalConfig, merge(saved.settings, options.model_dump(exclude_unset=True)), {}
        )
    candidates = _list_prompts(options.prompts if prompts is None else prompts)
    candidates += map(read_prompt_file, options.prompt_files)
    candidates += (winner for winner, _ in saved.winners if not winner.named)
    programs = [*(NamedTexts.read(one).options for one in options.program_prompts), *saved.programs]
    _check_program(options, candidates, bool(programs))
    dataset = saved.read(options.data if examples is None else examples, options, metric)
    candidates = candidates or [escape(dataset.system)] * bool(dataset.system and not programs)
    if not candidates and not programs:
        raise InputError(
            "No prompt was given. Add --prompt TEXT, --prompt-file FILE or --run FOLDER "
            "(in Python or YAML: prompts, prompt_files, runs)."
        )
    models = choose_models(model, options)
    check_size(len(candidates or programs), len(models), options)
    required = _load_requirement(options)
    everything, notes = dataset.examples, dataset.notes
    written = (prompt for prompt in candidates if not isinstance(prompt, Prompt))
    notes += dict.fromkeys(note for prompt in written for note in note_unfilled(prompt, dataset))
    gives_tools = any(has_tools(options, named) for named in programs or [{}])
    profile = profile_answers(everything, has_tools=gives_tools)
    if saved.labels:  # A few new examples do not show all that the model can choose from.
        profile = replace(
            profile, labels=tuple(sorted({*saved.labels, *(e.output for e in everything)}))
        )
    if dataset.system and candidates != [escape(dataset.system)]:
        notes.append("Your prompts take the place of the rows' system message.")
    if not (metric or options.metric):
        notes.append(f"The metric is {profile.metric}, because {profile.reason}.")
    chosen = with_labels(_subset(everything, options), profile)
    notes += _note_seen_demos(candidates, chosen)

    inputs = (candidates or programs, chosen, describe_models(models), metric)
    with open_run("eval", options, inputs, on_event=on_event) as run:
        tell, names = on_event or ignore_event, dict(saved.winners)
        rows = candidates or programs
        entries = plan_grid(rows, models, dataset, profile, metric, options, run, names, tell)
        calls = (describe_calls(entry.program, entry.program.task) for entry in entries)
        for note in dict.fromkeys(note for notes in calls for note in notes):
            tell(Event("note", note))
        table = ScoreTable[RowKey](chosen, tell)
        fill_grid(table, entries)
        comparison = compare(table, entries, required)
        result = Evaluation(
            status="budget_exhausted" if comparison.over_budget else "complete",
            rows=comparison.rows,
            metric=entries[0].program.task.metric.name,
            cost_unit="usd" if comparison.in_dollars else "tokens",
            shortfalls=find_shortfalls(comparison, options.fail_under),
            usage=run.ledger.spent,
            cached_calls=run.cached_calls,
            failed_calls=run.failed_calls,
            notes=(*notes, *comparison.notes),
            examples=tuple(replace(e, others=()) if e.others else e for e in chosen),
            folder=run.folder,
        )
        run.write_json("eval.json", result)
    return result


def _with_named_prompts(config: EvalConfig, prompts: object) -> EvalConfig:
    listed = prompts if isinstance(prompts, list | tuple) else [prompts]
    written = [one for one in listed if not isinstance(one, Prompt)]
    given = EvalConfig.parse({"program_prompts": written}).program_prompts
    known, rest = [*given, *config.program_prompts], iter(given)
    rows = [with_texts_of(one, known) if isinstance(one, Prompt) else next(rest) for one in listed]
    return config.model_copy(update={"program_prompts": tuple(rows)})


def _check_program(config: EvalConfig, plain: Sequence[object], has_named: bool) -> None:
    are_named = has_named or any(isinstance(one, Prompt) and one.named for one in plain)
    if are_named and not config.program:
        raise InputError("These are a program's prompts. Name it too: --program module:function.")
    if config.program and (plain or not has_named):
        raise InputError('A program takes its prompts by name, as in prompts={"route": "..."}.')
    if config.program and any(strategy.name != "direct" for strategy in config.strategies):
        raise InputError("A program makes its own calls, and has no use for a strategy. Remove it.")


def _list_prompts(prompts: Any) -> list[UserPrompt | Prompt]:
    is_list = isinstance(prompts, list | tuple)
    listed = prompts if is_list and not any(isinstance(p, Mapping) for p in prompts) else [prompts]
    if any(isinstance(p, list | tuple) and p and isinstance(p[0], str) for p in listed):
        raise InputError("Give the prompts first, as text or lists of messages, then the examples.")
    return [prompt if isinstance(prompt, Prompt) else check_prompt(prompt) for prompt in listed]


def _load_requirement(config: EvalConfig) -> Requirement | None:
    function = config.require_function
    if isinstance(function, str):
        function = import_function(function, "require function", "It takes one text.")
    if function is not None:
        return require_function(function)
    return None if config.require is None else require_pattern(config.require)


def _subset(examples: Sequence[Example], config: EvalConfig) -> list[Example]:
    """A random part, in the data's order. A larger part holds every smaller one."""
    order = list(range(len(examples)))
    derive_rng(config.seed, "examples").shuffle(order)
    return [examples[at] for at in sorted(order[: config.max_examples])]


def _note_seen_demos(
    prompts: Sequence[UserPrompt | Prompt], examples: Sequence[Example]
) -> list[str]:
    shown = {
        demo.input
        for p in prompts
        if isinstance(p, Prompt) and not p.layout.nearest
        for demo in p.demos
    }
    seen = sum(example.input in shown for example in examples)
    return [f"{seen:,} examples are also a prompt's demos, which flatters it."] if seen else []
