"""The leader's runs as one prompt saw them: its own inputs and outputs, and its share of the blame.

No data says what an inner step should write, or any step if there are no right answers. The runs
that succeeded do.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ape.core.examples import Example
from ape.core.prompts import Prompt, join_fields
from ape.core.text import clip
from ape.programs.base import Rollout, Step
from ape.programs.task import Task
from ape.table import ScoreTable

_MOSTLY = 0.8
_LONGEST_LABEL, _LONGEST_QUOTED = 80, 200


@dataclass(frozen=True)
class View:
    """A table with the leader's row, and the task that the prompt has in it."""

    table: ScoreTable[Prompt]
    task: Task
    is_derived: bool = False
    """Then only the row's examples are the prompt's own, and their outputs may be unknown."""
    doubtful: frozenset[int] = frozenset()
    """Where an earlier step may have gone wrong, so that the prompt's input is no good to show."""


def view_of(table: ScoreTable[Prompt], leader: Prompt, name: str, task: Task) -> View:
    if not name and task.has_answers:
        return View(table, task)
    row, examples = table.rows[leader], list(table.examples)
    wanted = {part.name: _wanted(part.name, row, table.examples) for part in leader.named}
    steps = {at: step for at, rollout in row.items() if (step := _use_of(name, rollout))}
    background, own = _background(list(steps.values())), dict[int, Rollout]()
    doubtful = set[int]()
    for at, step in steps.items():
        rollout, example = row[at], examples[at]
        should = {key: known.get(example.output) for key, known in wanted.items()}
        suspects = _suspects(rollout, should) if name and rollout.score < 1 else [name]
        if name not in suspects:
            continue
        if name != suspects[0] or (rollout.fault == "crashed" and name != rollout.steps[0].name):
            doubtful.add(at)
        output = rollout.output if step.output is None else step.output
        right = should.get(name) or (output if rollout.score >= 1 else "")
        examples[at], own[at] = replace(example, output=right, accepted=()), rollout
        if step.output is not None:
            fields = tuple(one for one in step.inputs if one[0] not in background)
            examples[at] = Example(join_fields(dict(fields)), right, fields=fields)
        if not _is_the_answer(step, rollout):
            feedback = _aftermath(rollout, example)
            own[at] = replace(rollout, output=output, answer=output, feedback=feedback)
    view = ScoreTable[Prompt](examples)
    view.rows[leader] = own
    known = wanted.get(name, {})
    is_last = all(answer == output for answer, output in known.items())
    labels = task.labels if is_last else tuple(sorted(set(known.values())))
    return View(view, replace(task, labels=labels * bool(known)), True, frozenset(doubtful))


def _use_of(name: str, rollout: Rollout) -> Step | None:
    uses = (step for step in reversed(rollout.steps) if step.name == name)
    return next(uses, None) if name else Step("")


def _is_the_answer(step: Step, rollout: Rollout) -> bool:
    return step.output is None or _same(step.output, rollout.output)


def _wanted(name: str, row: Mapping[int, Rollout], examples: Sequence[Example]) -> dict[str, str]:
    """For a right answer, what the step should write, as far as that follows from the answer."""
    uses = [(at, step) for at, rollout in row.items() if (step := _use_of(name, rollout))]
    finished = [(at, step) for at, step in uses if row[at].fault != "crashed"]
    is_last = {
        at: _is_the_answer(step, row[at]) and step is row[at].steps[-1] for at, step in finished
    }
    # A first step may end most runs early, with one answer such as "none of these".
    by_answer = {examples[at].output: last for at, last in is_last.items() if row[at].score >= 1}
    is_usual = sum(is_last.values()) >= _MOSTLY * max(len(finished), 1)
    if is_usual and sum(by_answer.values()) >= _MOSTLY * len(by_answer):
        return {examples[at].output: examples[at].output for at, _ in uses if examples[at].output}
    written = defaultdict[str, Counter[str]](Counter)
    for at, step in finished:
        if row[at].score >= 1 and examples[at].output and step.output:
            written[examples[at].output][step.output] += 1
    usual = {answer: counts.most_common(1)[0] for answer, counts in written.items()}
    repeated = [answer for answer, counts in written.items() if counts.total() > 1]
    agreeing = sum(usual[answer][1] - 1 for answer in repeated)
    if agreeing < _MOSTLY * max(sum(written[answer].total() - 1 for answer in repeated), 1):
        return {}
    return {
        answer: output
        for answer, (output, count) in usual.items()
        if count >= _MOSTLY * written[answer].total() and len(output) <= _LONGEST_LABEL
    }


def _suspects(rollout: Rollout, should: Mapping[str, str | None]) -> list[str]:
    """The steps up to the first that wrote something else, less those that wrote as they should."""
    if rollout.fault in ("crashed", "rejected"):
        return [step.name for step in rollout.steps[-1:]]
    suspects = []
    for step in rollout.steps:
        right = should[step.name]
        if not right or step.output is None:
            suspects.append(step.name)
        elif not _same(step.output, right):
            return [*suspects, step.name]
    return suspects or [step.name for step in rollout.steps]


def _background(steps: Sequence[Step]) -> set[str]:
    """Variables such as a list of labels: long, and much the same in every run."""
    values = defaultdict[str, set[str]](set)
    for name, value in (one for step in steps for one in step.inputs):
        values[name].add(value)
    same = {
        name
        for name, seen in values.items()
        if 2 * len(seen) <= len(steps) and max(map(len, seen)) > _LONGEST_LABEL
    }
    return same if len(same) < len(values) else set()


def _aftermath(rollout: Rollout, example: Example) -> str:
    if rollout.fault in ("crashed", "rejected"):
        return rollout.feedback
    right = f", and not {_quoted(example.output)}" * bool(example.output)
    answered = f"From this, the program answered {_quoted(rollout.output)}{right}."
    return f"{answered} {rollout.feedback}".rstrip()


def _quoted(text: str) -> str:
    return json.dumps(clip(text, _LONGEST_QUOTED).replace('"', "'"), ensure_ascii=False)


def _same(one: str, other: str) -> bool:
    return one.strip(" .").casefold() == other.strip(" .").casefold()
