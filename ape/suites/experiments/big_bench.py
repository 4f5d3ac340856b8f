"""BIG-Bench Instruction Induction: APE against each task's own prompt."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from ape.core.prompts import Layout
from ape.core.statistics import paired_interval
from ape.core.templates import escape
from ape.suites.aggregate import tally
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
        # The search's own test is against no instruction, which has no column.
        rivals[name] = trial.search(name, changes, test=trial.test[:2])[:1]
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
        wins, ties, losses = tally(scores[name], scores["human"])
        gains = [paired_interval(columns[name], columns["human"]) for columns in pooled.values()]
        notes.append(
            f"{name} against human: wins {wins}, ties {ties}, losses {losses}. The paired 95% "
            f"interval excludes zero for {sum(low > 0 for _, low, _ in gains)} of the wins and "
            f"{sum(high < 0 for _, _, high in gains)} of the losses."
        )
    human, found = zip(*(PAPER[task] for task in pooled), strict=True)
    wins, ties, losses = tally(found, human)
    notes += [
        f"The paper, on {PAPER_MODEL} and these tasks: wins {wins}, ties {ties}, losses {losses}.",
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
