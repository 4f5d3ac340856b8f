"""BIG-Bench Instruction Induction: APE against each task's own prompt."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from ape.core.prompts import Layout
from ape.core.statistics import paired_interval
from ape.core.templates import escape
from ape.suites.aggregate import FEWEST_TASKS, bootstrap_interval, tally
from ape.suites.bbii import PAPER, TASKS, load_task, normalised_score
from ape.suites.config import BenchConfig
from ape.suites.records import Column, TaskRecord, by_task, pool_seeds
from ape.suites.tables import PAPER_MODEL, Table, paper_column
from ape.suites.task import SuiteTask
from ape.suites.trial import Trial

__all__ = ["DEFAULT_TASKS", "TASKS", "load_task", "run", "tabulate"]

DEFAULT_TASKS = TASKS


def shared_settings(task: SuiteTask) -> dict[str, Any]:
    """Every column is told the labels, so that none wins by naming them."""
    form = "Answer with one of the choices, word for word." if task.test[0].choices else ""
    if task.labels:
        form = f"Answer with one of: {escape(', '.join(task.labels))}."
    template = Layout.template.replace("{demos}", f"{form}\n\n{{demos}}".lstrip())
    return {"layout": {"template": template}, "propose": {"list_labels": False}}


def run(trial: Trial) -> list[Column]:
    trial = replace(trial, defaults=shared_settings(trial.task))
    rivals = {"human": [trial.prompt(trial.task.human[0])]}
    for name, changes in trial.config.variants.items():
        rivals[name] = trial.search(name, changes, is_tested=False)[:1]
    return trial.compare(rivals)


def tabulate(config: BenchConfig, records: Sequence[TaskRecord]) -> Table:
    names = ("human", *config.variants)
    pooled = {task: pool_seeds(seeds) for task, seeds in by_task(records).items()}
    chance = {record.task: record.chance for record in records}
    scores = {
        name: [normalised_score(fmean(pooled[task][name]), chance[task]) for task in pooled]
        for name in names
    }
    notes = []
    for name in config.variants:
        gains = [paired_interval(columns[name], columns["human"]) for columns in pooled.values()]
        notes.append(
            f"{name} against human: {_versus(scores[name], scores['human'])} On single tasks the "
            f"paired 95% interval excludes zero for {sum(low > 0 for _, low, _ in gains)} of the "
            f"wins and {sum(high < 0 for _, _, high in gains)} of the losses."
        )
    human, found = zip(*(PAPER[task] for task in pooled), strict=True)
    notes += [
        f"The paper, on {PAPER_MODEL} and these tasks: {_versus(found, human)}",
        "Scores are normalised: 0 is chance and 100 is all right. An answer that names no choice "
        "is wrong, so a score can be far below 0.",
    ]
    header = ("task", "n", *names, paper_column("human"), paper_column("APE"))
    return Table(
        header=header,
        rows=tuple(
            (task, len(pooled[task]["human"]), *(scores[name][at] for name in names), *PAPER[task])
            for at, task in enumerate(pooled)
        ),
        totals=(("mean", None, *map(fmean, (*scores.values(), human, found))),),
        notes=tuple(notes),
        unit="normalised score",
        digits=1,
        plotted=header[2:],
    )


def _versus(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """Where neither side can do a task, a tie is no result."""
    wins, ties, losses = tally(ours, theirs)
    idle = sum(a == b <= 0 for a, b in zip(ours, theirs, strict=True))
    gaps, interval = [a - b for a, b in zip(ours, theirs, strict=True)], ""
    if len(gaps) >= FEWEST_TASKS:
        low, high = bootstrap_interval(fmean, gaps)
        interval = f" (95% interval over tasks {low:+z.1f} to {high:+z.1f})"
    return (
        f"{fmean(gaps):+z.1f} in the mean{interval}; wins {wins}, ties {ties - idle}, losses "
        f"{losses}, and {idle} more tied at or below chance."
    )
