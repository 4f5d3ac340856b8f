"""The two charts of a search: its race, and its score against its spend."""

from collections import defaultdict
from dataclasses import fields

from ape.core.prompts import Prompt
from ape.core.text import clip
from ape.report.charts import Axes, Series, line_chart
from ape.results.findings import Findings

_WIDTH, _HEIGHT = 520, 340
_MOST_LINES, _MOST_TICKS = 60, 14


def is_same_prompt(one: Prompt, other: Prompt) -> bool:
    return all(getattr(one, part.name) == getattr(other, part.name) for part in fields(Prompt))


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
            tips = [f"{score:.3f}: {clip(candidate.instruction, 200)}" for _, score in points]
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
    return line_chart([Series("Leader", points, tips)], _axes(findings, unit))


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
