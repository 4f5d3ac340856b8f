"""From a user's examples and settings to the task that scorers run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ape.api.run import Model, Run
from ape.backends.base import Backend
from ape.config.common import CallOptions, LayoutOptions, TaskConfig
from ape.config.loading import merge
from ape.core.errors import InputError
from ape.core.examples import Example
from ape.core.prompts import Layout
from ape.core.templates import check_slots, slots
from ape.data.profile import AnswerProfile, profile_answers
from ape.data.reading import Dataset, read_examples
from ape.score.grading import Metric
from ape.score.metrics import load_metric
from ape.score.task import ASK_FOR_ANSWER, Task
from ape.score.text_metrics import TextMetric

MetricSpec = str | Callable[..., Any] | Metric

_SERVER_OPTIONS = {"base_url", "api_key", "api_key_env"}
_PREAMBLE_TOKENS = 32
"""Extra room where the reply cannot be begun, and so may open with a label or a code fence."""


def require_model(model: Model | None) -> Model:
    if model is None:
        raise InputError(
            "No model was given. Add --model openai:NAME, or --model hf:NAME_OR_FOLDER "
            "for a local one (in Python or YAML: model)."
        )
    return model


def load_examples(source: object, config: TaskConfig) -> Dataset:
    if source is None:
        raise InputError("No examples were given. Name a data file (in YAML: data).")
    return read_examples(source, input=config.input, output=config.output)


def open_companion(
    run: Run,
    companion: Model | None,
    options: Mapping[str, Any],
    model: Model,
    model_options: Mapping[str, Any],
) -> Backend:
    """A proposer or a judge. Unless it names a server, the examples stay on the model's."""
    if companion is None or companion == model:
        inherited = dict(model_options)
    elif isinstance(companion, str) and companion.startswith("openai:"):
        inherited = {key: model_options[key] for key in _SERVER_OPTIONS & model_options.keys()}
    else:
        inherited = {}
    if "base_url" in options:  # The model's key must not follow it to another server.
        inherited = {key: inherited[key] for key in inherited.keys() - _SERVER_OPTIONS}
    return run.backend(model if companion is None else companion, merge(inherited, options))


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
    examples: Sequence[Example],
    run: Run,
    backend: Backend,
    *,
    metric: MetricSpec | None = None,
    call: CallOptions | None = None,
    profile: AnswerProfile | None = None,
) -> Task:
    """Settle what the user left open. `metric` and `call` take the place of the config's."""
    profile = profile or profile_answers(examples)
    variables = {"input", *(name for name, _ in examples[0].fields)}
    layout = _layout(config.layout, backend, variables)
    begun = layout.begins_reply
    decoding = {
        "max_tokens": profile.max_tokens + (0 if begun else _PREAMBLE_TOKENS),
        "stop": ("\n",) if begun and not profile.multiline else (),
        **(call or config.call).model_dump(exclude_none=True),
    }

    def judge() -> Backend:
        if not config.judge and not config.judge_options:
            return backend
        model = config.model or backend.name
        return open_companion(run, config.judge, config.judge_options, model, config.model_options)

    loaded = load_metric(
        metric or config.metric or profile.metric, rubric=config.rubric, judge=judge
    )
    # A user who sets the stops has decided where an answer ends; a judge reads all of it.
    own_stops = (call or config.call).stop is not None
    multiline = profile.multiline or own_stops or not isinstance(loaded, TextMetric)
    return Task(
        backend, layout, loaded, decoding, multiline, profile.labels, variables, config.seed, judge
    )


def _layout(options: LayoutOptions, backend: Backend, variables: set[str]) -> Layout:
    template = options.template or Layout.template
    try:
        check_slots(template, (), {"instruction", "demos", *variables})
        check_slots(options.demo, {"output"}, variables)
    except InputError as error:
        raise InputError(f"Bad layout: {error}") from None
    if slots(template).isdisjoint(variables):
        raise InputError("Bad layout: the template needs {input}, or an input column by name.")
    reply_start = Layout.reply_start if options.reply_start is None else options.reply_start
    if options.chat and not backend.supports("prefill"):
        if options.reply_start:
            template = f"{template}\n{options.reply_start}"
        elif options.template is None and options.reply_start is None:
            template = f"{template}\n\n{ASK_FOR_ANSWER}"
        reply_start = ""
    return Layout(template, options.demo, reply_start, options.system, options.chat)
