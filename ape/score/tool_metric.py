"""Tool calls, compared by name and arguments."""

import json
from collections.abc import Sequence
from dataclasses import replace

from ape.core.examples import Example
from ape.core.replies import Failure
from ape.core.tools import ToolCall, read_calls, reads_as_calls
from ape.score.grading import Grade, Metric
from ape.score.json_metric import grade_json

_FOR_THE_NAME = 0.25


class ToolCallMetric(Metric):
    """A right name earns a quarter, and the arguments the rest, field by field. Calls may come in
    any order, and each missing or extra one costs its share. An answer that is no call wants none.
    """

    name = "tool_call"

    def grade(self, answered: Sequence[tuple[str, Example]]) -> list[Grade | Failure]:
        return [
            max(
                (_grade(_made(answer), read_calls(gold) or []) for gold in example.answers),
                key=lambda grade: grade.score,
            )
            for answer, example in answered
        ]


def _made(reply: str) -> list[ToolCall]:
    """Text that only looks like a call would run no tool."""
    return (read_calls(reply) or []) if reads_as_calls(reply) else []


def _grade(made: list[ToolCall], wanted: list[ToolCall]) -> Grade:
    if not wanted:
        return Grade(0.0, "No tool should be called.") if made else Grade(1.0)
    count, total, remarks = max(len(made), len(wanted)), 0.0, []
    pairs = [
        (_compare(call, right), ours, theirs)
        for ours, call in enumerate(made)
        for theirs, right in enumerate(wanted)
        if call.name == right.name
    ]
    extra, missing = dict(enumerate(made)), dict(enumerate(wanted))
    for grade, ours, theirs in sorted(pairs, key=lambda pair: -pair[0].score):
        if ours in extra and theirs in missing:
            del extra[ours], missing[theirs]
            total += grade.score
            remarks.append(grade.feedback)
    remarks += [f'"{call.name}" should be called' for call in missing.values()]
    remarks += [f'"{call.name}" should not be called' for call in extra.values()]
    return Grade(total / count, "; ".join(filter(None, remarks)))


def _compare(call: ToolCall, right: ToolCall) -> Grade:
    if not isinstance(call.arguments, dict):
        return Grade(0.0, "The arguments are not valid JSON.")
    grade = grade_json(json.dumps(call.arguments), Example("", json.dumps(right.arguments)), False)
    return replace(grade, score=_FOR_THE_NAME + (1 - _FOR_THE_NAME) * grade.score)
