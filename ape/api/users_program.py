"""From a user's function and its named prompts to the program that runs them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from ape.api.models import ModelSpec, open_companion
from ape.api.run import Run
from ape.api.task import check_shaping, check_structure, users_layout
from ape.config.common import TaskConfig
from ape.config.named import NamedOptions
from ape.config.prompt_source import PromptSource, read_prompt
from ape.core.errors import InputError
from ape.core.events import Event, OnEvent
from ape.core.prompts import NamedPrompt, Prompt
from ape.core.user_code import import_function
from ape.core.user_prompts import Columns, UserPrompt, unmarked, variables_of
from ape.data.reading import Dataset
from ape.programs.functions.program import CONTRACT, UserCode
from ape.programs.task import Task
from ape.score.profile import FREE_TOKENS

_OWN_CLIENT = (
    "Your program calls a client of its own, whose spend APE cannot see, cache or replay. Only "
    "--budget-calls can hold it: each such run counts as one call."
)


@dataclass(frozen=True)
class NamedTexts:
    """A program's prompts, with those in files read."""

    options: dict[str, NamedOptions]
    sources: dict[str, PromptSource]

    @classmethod
    def read(cls, prompts: Mapping[str, NamedOptions]) -> NamedTexts:
        options, sources = dict(prompts), {}
        for name, given in prompts.items():
            written, sources[name] = read_prompt(given.prompt, given.prompt_file, name)
            if given.prompt_file:
                options[name] = given.model_copy(update={"prompt": written, "prompt_file": None})
        if len({source.name for source in sources.values()}) < len(sources):
            raise InputError("Two prompts have one file, or one file name. Give each its own.")
        return cls(options, sources)


def as_candidate(prompts: Mapping[str, NamedOptions]) -> Prompt:
    return Prompt.of_program(
        NamedPrompt(name, unmarked(one.prompt), has_settings=one.has_settings)
        for name, one in prompts.items()
    )


def with_texts_of(
    winner: Prompt, given: Sequence[Mapping[str, NamedOptions]]
) -> dict[str, NamedOptions]:
    """A winner is only text, so each prompt's settings come from the first row that has it."""
    named = {}
    for part in winner.named:
        own = next((row[part.name] for row in given if part.name in row), None)
        if own is None and part.has_settings:
            raise InputError(
                f'The prompt "{part.name}" had settings of its own. Give your prompts with them as '
                "the first row, or name the run's folder in runs."
            )
        changes = {"prompt": part.written, "prompt_file": None}
        named[part.name] = (own or NamedOptions(prompt="any")).model_copy(update=changes)
    return named


def columns_of(written: UserPrompt) -> Columns:
    """Until the program runs, only a prompt's own variables are known."""
    return Columns(variables_of(written))


def open_code(
    config: TaskConfig,
    prompts: Mapping[str, NamedOptions],
    task: Task,
    dataset: Dataset,
    run: Run,
    target: ModelSpec,
    tell: OnEvent,
) -> UserCode:
    function, steps = config.program, {}
    if isinstance(function, str):
        function = import_function(function, "program", CONTRACT)
    if function is None:
        raise InputError(f"Named prompts need --program module:function. {CONTRACT}")
    has_row_tools = dataset.has_tools
    row_tools = [name for name, own in prompts.items() if own.row_tools or len(prompts) == 1]
    if has_row_tools and not row_tools:
        raise InputError("The rows have tools. Set row_tools on the prompt that is to get them.")
    for name, own in prompts.items():
        backend = task.backend
        if own.model or own.model_options:
            backend = open_companion(run, own.model, own.model_options, target)
        call = config.call.model_copy(update=own.call.model_dump(exclude_unset=True))
        options = config.layout.model_copy(update=own.layout.model_dump(exclude_unset=True))
        if options.template:
            raise InputError(
                "A program's prompts place their own variables. Remove layout.template."
            )
        check_shaping(call, sampled=False)
        check_structure(call, backend, gives_tools=has_row_tools and name in row_tools)
        layout = users_layout(options, backend, columns_of(own.prompt))
        steps[name] = replace(
            task, backend=backend, layout=layout, call=call.as_decoding(), answer_tokens=FREE_TOKENS
        )

    @cache
    def on_own_client() -> None:
        if (config.budget.usd or config.budget.tokens) and not config.budget.calls:
            raise InputError(f"{_OWN_CLIENT} Set that cap too.")
        run.note_unkept_replies()
        tell(Event("note", _OWN_CLIENT))

    return UserCode(function, steps, row_tools, config.program_options, run.ledger, on_own_client)
