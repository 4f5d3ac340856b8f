"""From a search's settings and data to the problem that it solves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ape.api.task import users_layout
from ape.api.users_program import NamedTexts, columns_of
from ape.config.loading import ConfigSource, load_config
from ape.config.prompt_source import PromptSource, read_prompt
from ape.config.search import SearchConfig
from ape.core.errors import InputError
from ape.core.examples import Example
from ape.core.keeping import MARKER
from ape.core.prompts import Prompt
from ape.core.requests import as_text
from ape.core.seeds import derive_rng
from ape.core.templates import fill, slots
from ape.core.user_prompts import Columns
from ape.data.splits import USUAL_SIZE, Splits
from ape.edits.editor import Editor
from ape.optimize.problem import Problem
from ape.programs.base import Program
from ape.programs.functions.program import UserCode, UserProgram
from ape.programs.loading import make_program
from ape.programs.strategies.options import StrategyOptions
from ape.programs.task import Task
from ape.propose.triggers import with_trigger_slot

MOST_MUST_PASS = 200
_REFERENCE_DEMOS = 5


def load_search_config(
    source: ConfigSource, settings: dict[str, Any]
) -> tuple[SearchConfig, dict[str, PromptSource]]:
    """The settings with the prompts read from their files, and each as the user keeps it."""
    # Either form of the prompt in a flag wins over either in a file.
    if settings.get("prompt_file") and settings.get("prompt") is None:
        settings = settings | {"prompt": ""}
    config = load_config(SearchConfig, source, settings)
    prompt, path = config.prompt, config.prompt_file
    if prompt and path and (settings.get("prompt_file") or not settings.get("prompt")):
        raise InputError("prompt and prompt_file are both set. Keep one of them.")
    if config.program or config.prompts:
        _check_program(config)
        named = NamedTexts.read(config.prompts)
        return config.model_copy(update={"prompts": named.options}), named.sources
    prompt, kept = read_prompt(prompt, None if prompt else path)
    is_blank = isinstance(prompt, str) and not prompt.strip()
    read = {"prompt": "" if is_blank else prompt, "prompt_file": None}
    return config.model_copy(update=read), {"": kept}


def _check_program(config: SearchConfig) -> None:
    if not config.prompts or config.prompt or config.prompt_file:
        raise InputError(
            'A program takes its prompts by name, as in prompts={"route": "..."}, and no other. '
            "In flags: --set prompts.route.prompt_file=route.md"
        )
    unused = {
        "preset=paper or find=trigger": not config.edits_prompt,
        "a strategy": config.strategy.name != "direct",
        "demos.nearest": config.demos.nearest,
    }
    for name in filter(unused.get, unused):
        raise InputError(f"A program makes its own calls, and has no use for {name}. Remove it.")


def check_task(config: SearchConfig, task: Task) -> None:
    """Without answers to write out, an instruction cannot be induced, nor a demo retrieved."""
    if task.has_answers and not task.calls_tools:
        return
    what = "tool calls for answers" if task.has_answers else "no right answers"
    if not config.edits_prompt or config.demos.nearest:
        raise InputError(
            f"With {what}, APE edits a prompt of yours. Give --prompt or --prompt-file, and leave "
            "out preset, find and demos.nearest."
        )


def check_editing(config: SearchConfig, must_pass: Sequence[Example]) -> Iterator[str]:
    """Refuse what only a search by edits can honour, and note what such a search leaves unused."""
    if len(must_pass) > MOST_MUST_PASS:
        raise InputError(
            f"must_pass has {len(must_pass):,} examples, and the limit is {MOST_MUST_PASS}: every "
            "edit runs on them all. Move the others into the data."
        )
    if config.shorten and config.demos.nearest:
        raise InputError("shorten and demos.nearest pull opposite ways. Keep one of them.")
    if not config.edits_prompt:
        if config.shorten or must_pass:
            raise InputError(
                f"{'--shorten' if config.shorten else '--must-pass'} is for edits to your prompt. "
                "Give --prompt or --prompt-file, and leave out preset=paper and find=trigger."
            )
        if config.preset == "paper" and MARKER.search(as_text(config.prompt)):
            raise InputError(
                "preset=paper replaces your whole prompt, so it cannot keep any of it."
            )
        return
    if config.scorer != "accuracy":
        yield f"Edits to your prompt are judged by the metric, so scorer={config.scorer} is unused."
    if config.resample.rounds:
        yield "Your prompt is edited and never paraphrased, so resample is unused."


def pose(
    config: SearchConfig,
    task: Task,
    splits: Splits,
    own: Prompt,
    columns: Columns,
    must_pass: Sequence[Example],
    test_file_size: int,
    code: UserCode | None,
    second_judge: Task | None,
) -> Problem:
    strategy, scorer, blank = config.strategy, config.scorer, Prompt("", layout=task.layout)
    for_trigger, few_shot, editors = config.find == "trigger", None, list[Editor]()
    if for_trigger:
        blank = with_trigger_slot(own, task)
        own = replace(blank, instruction=fill(strategy.trigger, {}))
        strategy = strategy.model_copy(update={"trigger": ""})  # Each candidate has its own.
        if "scorer" not in config.model_fields_set and task.backend.supports("score"):
            scorer = "logprob"
    elif config.edits_prompt:
        splits = replace(splits, selection=[*must_pass, *splits.selection, *splits.pool])
        layout, scorer = users_layout(config.layout, task.backend, columns), "accuracy"
        examples = splits.selection
        for name, step in code.steps.items() if code else ():
            written = config.prompts[name].prompt
            editors.append(
                Editor(written, columns_of(written), step.layout, step.layout, examples, name)
            )
        editors = editors or [Editor(config.prompt, columns, layout, task.layout, examples)]
    elif config.references and not config.prompt and "demos" in slots(task.layout.template):
        count = min(_REFERENCE_DEMOS, len(splits.pool))
        demos = derive_rng(config.seed, "reference").sample(splits.pool, count)
        few_shot = replace(blank, demos=tuple(demos))

    def answering(graded: Task) -> Program:
        if code:
            return UserProgram(graded, code, own, len(splits.selection))
        return make_program("accuracy", graded, strategy)

    program = tester = answering(task)
    if scorer != "accuracy":
        program = make_program(scorer, task, StrategyOptions() if for_trigger else strategy)
    return Problem(
        task=task,
        splits=splits,
        program=program,
        tester=tester,
        blank=blank,
        baseline=own,
        baseline_races=program is tester if for_trigger else bool(config.prompt or code),
        few_shot=few_shot,
        usual_selection=min(config.split.max_selection or USUAL_SIZE, len(splits.selection)),
        usual_test=min(config.split.max_test or USUAL_SIZE, len(splits.test)),
        test_file_size=test_file_size,
        editors=tuple(editors),
        examiner=answering(second_judge) if second_judge else None,
        must_pass=len(must_pass),
        margin=config.margin if config.shorten else None,
    )
