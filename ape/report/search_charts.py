"""The two charts of a search: its race, and its score against its spend."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields

from ape.core.prompts import Prompt
from ape.core.text import clip
from ape.report.changes import difference
from ape.report.charts import Axes, Series, line_chart
from ape.results.findings import Findings

_WIDTH, _HEIGHT = 520, 340
_MOST_LINES, _MOST_TICKS = 60, 10


def is_same_prompt(one: Prompt, other: Prompt) -> bool:
    return all(getattr(one, part.name) == getattr(other, part.name) for part in fields(Prompt))


def summary(findings: Findings, candidate: Prompt) -> str:
    """Edited prompts are mostly the same, so each is known by its edits."""
    return difference(candidate, findings.baseline) if findings.sources else candidate.instruction


def race_chart(findings: Findings) -> str:
    """One line for each candidate, which ends where the candidate dropped out."""
    paths = defaultdict(list)
    for number, stage in enumerate(findings.stages, 1):
        for position, score in stage.scores:
            paths[position].append((number, score))
    series = []
    for position, points in sorted(paths.items()):
        candidate = findings.candidates[position]
        name = ""
        if is_same_prompt(candidate, findings.best):
            name = "Winner"
        elif is_same_prompt(candidate, findings.baseline):
            name = "Baseline"
        if name or position < _MOST_LINES:
            about = clip(summary(findings, candidate), 200)
            tips = [f"{score:.3f}: {about}" for _, score in points]
            series.append(Series(name, points, tips, muted=not name))
    series.sort(key=lambda one: one.name != "Winner")
    numbered = list(enumerate(findings.stages, 1))
    ticks = {
        float(n): str(stage.examples) for n, stage in numbered[:: 1 + len(numbered) // _MOST_TICKS]
    }
    return line_chart(series, _axes(findings, "Examples scored, stage by stage", ticks))


def spend_chart(findings: Findings) -> str:
    """The best score after each stage or round, against dollars if the model has a price."""
    # Of a later round only the end counts, or a long search would show little but noise.
    following = [*(stage.name for stage in findings.stages[1:]), None]
    pairs = zip(findings.stages, following, strict=False)
    stages = [s for s, after in pairs if s.scores and (s.name == "Race" or s.name != after)]
    priced = bool(stages) and all(stage.usage.cost_usd for stage in stages)
    points = [
        ((stage.usage.cost_usd or 0) if priced else stage.usage.tokens, stage.scores[0][1])
        for stage in stages
    ]
    tips = [f"{stage.name}: {stage.scores[0][1]:.3f} on {stage.examples}" for stage in stages]
    unit = "Dollars spent" if priced else "Tokens spent"
    ticks = _round_ticks([x for x, _ in points])
    return line_chart([Series("Leader", points, tips)], _axes(findings, unit, ticks))


def _round_ticks(values: Sequence[float]) -> dict[float, str] | None:
    """A few short labels: a dozen such as 1,200,000 run into each other."""
    low, high = min(values, default=0), max(values, default=0)
    if low == high:
        return None
    unit = 10 ** math.floor(math.log10((high - low) / 2))
    step = next(unit * times for times in (0.5, 1, 2, 5) if (high - low) / (unit * times) <= 5)
    size, suffix = (1e6, "M") if high >= 1e6 else (1e3, "k") if high >= 1e4 else (1, "")
    marks = (step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1))
    return {mark: f"{mark / size:g}{suffix}" for mark in marks}


def _axes(findings: Findings, x: str, ticks: dict[float, str] | None = None) -> Axes:
    bounded = all(0 <= score <= 1 for stage in findings.stages for _, score in stage.scores)
    return Axes(
        x=x,
        y="Selection score" if bounded else "Log-probability",
        y_range=(0, 1) if bounded else None,
        x_ticks=ticks,
        width=_WIDTH,
        height=_HEIGHT,
    )
