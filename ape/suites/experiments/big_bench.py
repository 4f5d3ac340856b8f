"""BIG-Bench Instruction Induction: APE against each task's own prompt."""

from collections.abc import Sequence
from statistics import fmean

from ape.core.statistics import paired_interval
from ape.suites.aggregate import tally
from ape.suites.bbii import PAPER, TASKS, load_task, normalised_score
from ape.suites.config import BenchConfig
from ape.suites.records import Column, TaskRecord, by_task, pool_seeds
from ape.suites.tables import PAPER_MODEL, Table, paper_column
from ape.suites.trial import Trial

__all__ = ["DEFAULT_TASKS", "TASKS", "load_task", "run", "tabulate"]

DEFAULT_TASKS = TASKS


def run(trial: Trial) -> list[Column]:
    rivals = {"human": [trial.prompt(trial.task.human[0])]}
    for name, changes in trial.config.variants.items():
        rivals[name] = trial.search(name, changes)[:1]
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
