"""From a user's examples and settings to the task that programs run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ape.backends.base import Backend, Feature
from ape.backends.ledger import most_prompt_tokens
from ape.config.common import CallOptions, LayoutOptions, TaskConfig
from ape.config.named import NamedOptions
from ape.core.errors import InputError
from ape.core.examples import Example
from ape.core.prompts import Layout, Prompt
from ape.core.requests import STRUCTURE
from ape.core.templates import check_slots, slots
from ape.core.tools import read_calls
from ape.core.user_prompts import Columns, UserPrompt, as_template, as_written, unfilled_braces
from ape.data.reading import Dataset, read_examples
from ape.programs.strategies.options import StrategyOptions
from ape.programs.task import ASK_FOR_ANSWER, Task
from ape.score.grading import Metric
from ape.score.metrics import load_metric
from ape.score.profile import AnswerProfile, profile_answers
from ape.score.text_metrics import TextMetric

MetricSpec = str | Callable[..., Any] | Metric


def load_examples(
    source: object, config: TaskConfig, group: str | None = None, *, metric: object = None
) -> Dataset:
    """`metric` takes the place of the config's."""
    metric = metric or config.metric or ""
    is_function = not isinstance(metric, str) or ":" in metric
    needs_answers = not is_function and not config.rubric
    if needs_answers and not config.answers:
        raise InputError("With no right answers, give --rubric or a metric function.")
    if source is None:
        raise InputError("No examples were given. Name a data file (in YAML: data).")
    return read_examples(
        source,
        input=config.input,
        output=config.output,
        group=group,
        header=config.header,
        metric=config.metric,
        answers="needed" if needs_answers else "optional" if config.answers else "none",
        keeps_others=is_function or bool(config.program),
    )


def check_shaping(call: CallOptions, *, sampled: bool) -> None:
    if call.temperature is None and not sampled and (call.top_p or call.top_k):
        raise InputError("top_p and top_k do nothing in greedy decoding. Set a temperature too.")


def with_labels(examples: Sequence[Example], profile: AnswerProfile) -> list[Example]:
    """Give each example of a label task the label set, which the choice metric reads."""
    if not profile.labels:
        return list(examples)
    return [e if e.choices else replace(e, choices=profile.labels) for e in examples]


def prepare_task(
    config: TaskConfig,
    dataset: Dataset,
    backend: Backend,
    judge: Callable[[], Backend] | None = None,
    *,
    metric: MetricSpec | None = None,
    profile: AnswerProfile | None = None,
) -> Task:
    """Settle what the user left open. `metric` takes the place of the config's."""
    profile = profile or profile_answers(dataset.examples, has_tools=bool(config.call.tools))
    options, layout = config.layout, users_layout(config.layout, backend, dataset.columns)
    gives_tools = bool(config.call.tools) or dataset.has_tools
    if not config.program:
        check_structure(config.call, backend, gives_tools=gives_tools)
    # Nothing says how a structured reply would begin, or one that has no right answer.
    is_open = options.reply_start is None and profile.kind != "none"
    is_open &= not (gives_tools or config.call.json_schema or config.program)
    if is_open and (backend.supports("prefill") or not options.chat):
        layout = replace(layout, reply_start=Layout.reply_start, answers_at_once=True)
    elif is_open and options.template is None:
        layout = replace(layout, ending=ASK_FOR_ANSWER)
    one_line = (layout.reply_start or not layout.chat) and not profile.multiline
    layout = replace(
        layout, template=layout.template or Layout.template, stop=("\n",) if one_line else ()
    )
    loaded = load_metric(
        metric or config.metric or profile.metric, rubric=config.rubric, judge=judge
    )
    # A user who sets the stops has decided where an answer ends; a judge reads all of it.
    own_stops = config.call.stop is not None
    multiline = profile.multiline or own_stops or not isinstance(loaded, TextMetric)
    if loaded.name == "tool_call" and not (gives_tools or config.program):
        raise InputError("The metric tool_call needs tools. Set call.tools, or add a column tools.")
    if loaded.name == "tool_call" and all(read_calls(e.output) is None for e in dataset.examples):
        raise InputError(
            'No answer is a tool call. Write them as {"name": ..., "arguments": {...}}.'
        )
    return Task(
        backend,
        layout,
        loaded,
        config.call.as_decoding(),
        profile.max_tokens,
        multiline,
        profile.labels,
        config.seed,
        judge,
        has_answers=profile.kind != "none",
    )


def has_tools(config: TaskConfig, prompts: Mapping[str, NamedOptions]) -> bool:
    return bool(config.call.tools) or any(one.call.tools for one in prompts.values())


def check_strategy(strategy: StrategyOptions, task: Task, dataset: Dataset) -> None:
    is_structured = task.call.keys() & STRUCTURE or dataset.has_tools
    if is_structured and strategy.reasons:
        raise InputError(
            f"The strategy {strategy.name} reasons in free text, which a schema or tools rule out. "
            "Use the strategy direct."
        )


def check_structure(call: CallOptions, backend: Backend, *, gives_tools: bool = False) -> None:
    wanted: dict[Feature, object] = {
        "json_schema": call.json_schema,
        "tools": call.tools or gives_tools,
    }
    for feature, is_set in wanted.items():
        if is_set and not backend.supports(feature):
            raise InputError(
                f"{backend.name} cannot honour {feature}. Use a hosted model, or a server that "
                "does, such as llama.cpp with --jinja or vLLM. Or describe the form in your prompt."
            )


def users_prompt(written: UserPrompt, config: TaskConfig, dataset: Dataset, task: Task) -> Prompt:
    """The user's own call. Of the layout it has only what they set."""
    layout = users_layout(config.layout, task.backend, dataset.columns)
    return check_sendable(as_written(written, dataset.columns, layout), dataset, task.backend)


def check_sendable(prompt: Prompt, dataset: Dataset, backend: Backend) -> Prompt:
    if prompt.layout.chat and prompt.begins_reply and not backend.supports("prefill"):
        raise InputError(
            f"This prompt begins the model's reply, which {backend.name} does not allow. Leave "
            "that out or, if you know that its server can, set model_options.prefill=true."
        )
    shortest = min(dataset.examples, key=lambda example: len(example.input))
    if missing := prompt.variables - {"input", *dict(shortest.fields)}:
        raise InputError(
            f"This prompt needs the columns {', '.join(sorted(missing))}. Add --input."
        )
    sent, context = prompt.for_example(shortest), backend.context_tokens
    if context and most_prompt_tokens(sent) >= context and backend.count_tokens(sent) >= context:
        raise InputError(
            f"The prompt is longer than the context of {backend.name} ({context:,} tokens), even "
            "with the shortest input. Shorten it, or choose a model with a longer context."
        )
    return prompt


def note_unfilled(written: UserPrompt, dataset: Dataset) -> Iterator[str]:
    if braces := unfilled_braces(written, dataset.columns):
        yield f"No column matches {', '.join(braces[:5])} in the prompt, so that is sent as text."


def users_layout(options: LayoutOptions, backend: Backend, columns: Columns) -> Layout:
    variables = {"input", *columns.named}
    try:
        check_slots(options.template or "", (), {"instruction", "demos", *variables})
        check_slots(options.demo, {"output"}, variables)
        system = as_template(options.system, columns)
    except InputError as error:
        raise InputError(f"Bad layout: {error}") from None
    if options.template and slots(options.template).isdisjoint(variables):
        raise InputError("Bad layout: the template needs {input}, or an input column by name.")
    layout = Layout(options.template or "", options.demo, "", system, options.chat)
    if options.reply_start and options.chat and not backend.supports("prefill"):
        return replace(layout, ending=f"\n{options.reply_start}")
    return replace(layout, reply_start=options.reply_start or "")
