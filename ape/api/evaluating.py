"""`ape.evaluate`: prompts, models, call settings and strategies, compared on the same examples."""

from collections.abc import Sequence
from typing import Any

from ape.api.comparing import compare, find_shortfalls
from ape.api.evaluation import Evaluation
from ape.api.grid import check_size, plan_grid
from ape.api.models import Models, choose_models, describe_models
from ape.api.run import open_run
from ape.api.task import MetricSpec, load_examples, with_labels
from ape.config.eval import EvalConfig
from ape.config.loading import ConfigSource, load_config
from ape.core.errors import InputError
from ape.core.events import OnEvent, ignore_event
from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.seeds import derive_rng
from ape.data.profile import profile_answers
from ape.score.function_metric import import_function
from ape.score.health import Requirement, require_function, require_pattern


def evaluate(
    prompts: str | Prompt | Sequence[str | Prompt] | None = None,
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
    `settings` are the keys of `EvalConfig`, and win over `config`.
    """
    named = {"metric": metric} if isinstance(metric, str) else {}
    options = load_config(EvalConfig, config, settings | named)
    candidates = _list_prompts(options.prompts if prompts is None else prompts)
    models = choose_models(model, options)
    check_size(len(candidates), len(models), options)
    required = _load_requirement(options)
    dataset = load_examples(options.data if examples is None else examples, options)
    everything, notes = dataset.examples, dataset.notes
    candidates = [dataset.with_input_slot(p) if isinstance(p, str) else p for p in candidates]
    profile = profile_answers(everything)
    chosen = with_labels(_subset(everything, options), profile)
    notes += _note_seen_demos(candidates, chosen)

    inputs = (candidates, chosen, describe_models(models), metric)
    with open_run("eval", options, inputs, on_event=on_event) as run:
        grid = plan_grid(candidates, models, chosen, profile, metric, options, run)
        grid.run(on_event or ignore_event, noise_floor=options.noise_floor)
        comparison = compare(grid, required)
        result = Evaluation(
            status="budget_exhausted" if comparison.over_budget else "complete",
            rows=comparison.rows,
            metric=grid.entries[0].scorer.task.metric.name,
            cost_unit="usd" if comparison.in_dollars else "tokens",
            shortfalls=find_shortfalls(comparison, options.fail_under),
            usage=run.ledger.spent,
            cached_calls=run.cached_calls,
            failed_calls=run.failed_calls,
            notes=(*notes, *comparison.notes),
            examples=tuple(chosen),
            folder=run.folder,
        )
        run.write_json("eval.json", result)
    return result


def _list_prompts(prompts: str | Prompt | Sequence[str | Prompt]) -> list[str | Prompt]:
    listed = list(prompts) if isinstance(prompts, list | tuple) else [prompts]
    if not listed:
        raise InputError("No prompt was given. Add --prompt TEXT (in Python or YAML: prompts).")
    checked = [prompt for prompt in listed if isinstance(prompt, str | Prompt)]
    if len(checked) < len(listed):
        raise InputError("Give the prompts first, as strings or Prompt objects, then the examples.")
    return checked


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


def _note_seen_demos(prompts: Sequence[str | Prompt], examples: Sequence[Example]) -> list[str]:
    shown = {demo.input for p in prompts if isinstance(p, Prompt) for demo in p.demos}
    seen = sum(example.input in shown for example in examples)
    return [f"{seen:,} examples are also a prompt's demos, which flatters it."] if seen else []
