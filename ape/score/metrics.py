"""From a metric's name, or a user's function, to the metric."""

from collections.abc import Callable
from typing import Any, cast

from ape.backends.base import Backend
from ape.core.errors import InputError, suggest
from ape.score.function_metric import FunctionMetric, import_metric
from ape.score.grading import Metric
from ape.score.json_metric import JsonMetric
from ape.score.judge import JudgeMetric
from ape.score.text_metrics import TEXT_METRICS
from ape.score.tool_metric import ToolCallMetric


def load_metric(
    spec: str | Callable[..., Any] | Metric,
    *,
    rubric: str = "",
    judge: Callable[[], Backend] | None = None,
) -> Metric:
    """`judge` opens the judging model, and is called only for that metric."""
    if spec == "judge":
        if judge is None:
            raise InputError("The metric judge needs a model. Name one with --set judge=MODEL.")
        return JudgeMetric(judge(), rubric)
    if rubric:
        raise InputError("A rubric is read only by the metric judge. Add --metric judge.")
    if not isinstance(spec, str):
        if hasattr(spec, "grade"):
            return cast(Metric, spec)
        if not callable(spec):
            raise InputError("metric takes a metric's name, or a function (answer, expected).")
        return FunctionMetric(spec)
    if ":" in spec:
        return import_metric(spec)
    named: dict[str, Metric] = {
        **TEXT_METRICS,
        "json": JsonMetric(),
        "strict_json": JsonMetric(is_exact=True),
        "tool_call": ToolCallMetric(),
    }
    if spec not in named:
        raise InputError(
            f'Unknown metric "{spec}". {suggest(spec, [*named, "judge"])} '
            "For one of your own, write module:function."
        )
    return named[spec]
