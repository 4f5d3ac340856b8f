"""What a benchmark measured. `TaskRecord` is also the stored format of a finished task."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from ape.core.replies import Usage

FORMAT_VERSION = 1

Scores = tuple[float | None, ...]
"""One for each test example, with None where a request failed."""


@dataclass(frozen=True)
class Column:
    """One kind of prompt on a task's test examples."""

    name: str
    prompts: tuple[str, ...]
    """Where there are several, each example's score is their mean."""
    scores: Scores
    measure: str = "score"


@dataclass(frozen=True, kw_only=True)
class TaskRecord:
    task: str
    seed: int
    columns: tuple[Column, ...]
    chance: float
    usage: Usage
    """What the task paid for; cached replies are free."""
    seconds: float
    notes: tuple[str, ...]
    version: int = FORMAT_VERSION


def average(rows: Iterable[Scores]) -> Scores:
    """Each example's mean over the rows, or None if it failed in any."""
    return tuple(
        fmean(known) if len(known := [s for s in cells if s is not None]) == len(cells) else None
        for cells in zip(*rows, strict=True)
    )


def pool_seeds(records: Sequence[TaskRecord], measure: str = "score") -> dict[str, list[float]]:
    """One task's columns, averaged over its seeds, on the examples that every one answered."""
    rows: dict[str, list[Scores]] = {}
    for record in records:
        for column in record.columns:
            if column.measure == measure:
                rows.setdefault(column.name, []).append(column.scores)
    means = {name: average(seeds) for name, seeds in rows.items()}
    shared = average(means.values())
    return {
        name: [
            s for s, kept in zip(scores, shared, strict=True) if s is not None and kept is not None
        ]
        for name, scores in means.items()
    }


def by_task(records: Iterable[TaskRecord]) -> dict[str, list[TaskRecord]]:
    tasks: dict[str, list[TaskRecord]] = {}
    for record in records:
        tasks.setdefault(record.task, []).append(record)
    return tasks
