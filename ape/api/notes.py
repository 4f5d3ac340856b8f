"""What a run tells its user, before it starts and when it ends."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from ape.config.search import SearchConfig
from ape.core.prompts import Prompt
from ape.core.requests import GenerateRequest
from ape.core.statistics import paired_interval
from ape.core.text import clip
from ape.optimize.problem import Method, Problem
from ape.optimize.state import SearchState
from ape.programs.base import Program
from ape.programs.functions.program import UserProgram
from ape.programs.task import Task
from ape.programs.token_limits import CEILING
from ape.report.wording import describe_faults
from ape.results.findings import Outcome

_NO_SETTINGS = ("messages", "prompt", "max_tokens", "max_completion_tokens")


def opening_notes(config: SearchConfig, problem: Problem, method: Method) -> Iterator[str]:
    splits, task = problem.splits, problem.task
    sizes = (problem.usual_selection, problem.usual_test)
    if method.spends_budget:
        sizes = (len(splits.selection), len(splits.test))
    up_to = "up to " * config.budget.is_set
    subject = "prompts are" if len(problem.editors) > 1 else "prompt is"
    start = (
        f"Your {subject} edited, with {up_to}{sizes[0]:,} examples to test edits on"
        if problem.editors
        else f"{up_to.capitalize()}{method.induction.wanted} first candidates; {len(splits.pool)} "
        f"examples to propose from, {up_to}{sizes[0]:,} to select on"
    )
    yield f"{start} and {up_to}{sizes[1]:,} held out. Metric {task.metric.name} (--metric)."
    alike = [1.0] * sizes[1]
    if problem.margin and paired_interval(alike, alike)[1] < -problem.margin:
        yield (
            f"{sizes[1]:,} held-out examples are too few to show that any prompt is within "
            f"{100 * problem.margin:g} points. Add examples, or raise margin."
        )
    if reason := problem.objective.reason:
        yield f"The objective is {problem.objective.name} (--objective), because {reason}."
    if not task.has_answers:
        yield "The data has no right answers, so the metric alone says what is good."
    yield from describe_calls(problem.tester, task)
    if method.spends_budget and not config.shorten:
        yield (
            "Your budget will be spent: rounds go on until it is, unless a prompt is perfect or "
            "gains dry up. Leave the cap out for a quick search."
        )
    elif problem.test_file_size:
        yield from _note_test_size(config, problem, problem.usual_test)
    if config.strategy.name != "direct":
        yield (
            f"Scores hold under the strategy {config.strategy.label}. "
            "The prompt alone, in one direct call, may score otherwise."
        )


def describe_calls(program: Program, task: Task) -> list[str]:
    if not isinstance(program, UserProgram):
        return [_describe_call(task, "every prompt")]
    return [_describe_call(step, f'"{name}"') for name, step in program.code.steps.items()]


def _describe_call(task: Task, what: str) -> str:
    """The sampling and reasoning settings, which are the same for every candidate."""
    backend, call = task.backend, task.call
    sent = backend.describe(GenerateRequest("", **call))
    shown = [f"{k}={clip(json.dumps(v), 80)}" for k, v in sent.items() if k not in _NO_SETTINGS]
    begun = ", or where APE begins it, room for the longest answer"
    limit = (
        f"Replies end at {call['max_tokens']:,} tokens (call.max_tokens)."
        if "max_tokens" in call
        else f"A reply gets up to {CEILING:,} tokens{begun * task.layout.answers_at_once}."
    )
    settings = ", ".join(shown) or "its own defaults"
    return f"{backend.name} runs {what} with {settings}. {limit}"


def closing_notes(
    config: SearchConfig,
    problem: Problem,
    state: SearchState,
    winner: Prompt,
    outcomes: Sequence[Outcome],
    size: int,
) -> Iterator[str]:
    if outcomes and not any(outcome.score for outcome in outcomes):
        first = outcomes[0]
        wanted = (
            f"Where {clip(first.example.output, 80)!r} was wanted,"
            if first.example.output
            else "Once"
        )
        yield (
            f"The winner got no held-out example right. {wanted} "
            f"it wrote {clip(first.output, 200)!r}. If that should count, choose "
            "another --metric; if not, try a stronger model."
        )
    row = state.selection.rows[winner]
    if failed := [at for at in range(problem.must_pass) if at in row and row[at].score < 1]:
        first_input = clip(state.selection.examples[failed[0]].input, 80)
        yield (
            f"Your prompt gets {len(failed)} of the must_pass examples wrong, such as "
            f"{first_input!r}, and so does the winner."
        )
    if len({outcome.example.tools for outcome in outcomes}) > 1:
        yield "Each row was sent its own tools, which no export holds. Add them to your requests."
    if config.demos.nearest and not winner.layout.nearest:
        yield "Retrieved demos were not shown to be ahead, so the winner needs no retrieval."
    if config.budget.is_set or size != problem.usual_test:
        yield from _note_test_size(config, problem, size)
    rollouts = (rollout for row in state.selection.rows.values() for rollout in row.values())
    if faults := Counter(rollout.fault for rollout in rollouts if rollout.fault):
        yield f"In the race, these counted against their prompts: {describe_faults(faults)}."
    tables = (state.selection, state.test)
    gaps = [gap for table in tables for row in table.gaps.values() for gap in row.values()]
    if lost := [gap for gap in gaps if not gap.over_budget]:
        yield (
            f"{len(lost)} requests kept failing ({lost[0].reason.rstrip('.')}). Their examples "
            "were left out of the comparisons on every side; a run in a new folder retries them."
        )


def _note_test_size(config: SearchConfig, problem: Problem, size: int) -> Iterator[str]:
    if size >= problem.test_file_size:
        return
    cause = "repeats count once, and split.max_test is the most"
    if size < len(problem.splits.test):
        by_default = size == problem.usual_test and not config.budget.is_set
        cause = f"{'split.max_test or a' if by_default else 'a larger'} budget takes in more"
    yield f"The test uses {size:,} of your {problem.test_file_size:,} test examples: {cause}."
