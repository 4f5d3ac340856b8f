"""Instruction Induction: APE against people's instructions, zero-shot and few-shot."""

from collections.abc import Sequence
from statistics import fmean

from ape.core.seeds import derive_rng
from ape.suites.aggregate import FEWEST_TASKS, bootstrap_interval, interquartile_mean, tally
from ape.suites.config import BenchConfig
from ape.suites.instruction_induction import PAPER_BEST, TASKS, load_task
from ape.suites.records import Column, TaskRecord, by_task, pool_seeds
from ape.suites.tables import PAPER_MODEL, Table, Value, paper_column
from ape.suites.task import sample
from ape.suites.trial import Trial

__all__ = ["DEFAULT_TASKS", "TASKS", "load_task", "run", "tabulate"]

DEFAULT_TASKS = TASKS

_PAR = 0.01
_GREEDY = {
    "propose": {"candidates": 1, "temperature": 0, "list_labels": False},
    "split": {"max_selection": 2},
    "resample": {"rounds": 0},
    "reflect": {"rounds": 0},
    "demos": {"max": 0},
}


def run(trial: Trial) -> list[Column]:
    config, task = trial.config, trial.task
    human = derive_rng(task.name, trial.seed).sample(task.human, len(task.human))
    rivals = {"none": [trial.prompt("")]}
    if config.greedy:
        rivals["greedy"] = trial.search("greedy", _GREEDY, is_tested=False)[:1]
    rivals["human"] = [trial.prompt(text) for text in human[: config.human_instructions]]
    for name, changes in config.variants.items():
        rivals[name] = trial.search(name, changes)[:1]
    if config.few_shot:
        demos = sample(trial.train, config.few_shot, "demos", trial.seed)
        rivals["demos"] = [trial.prompt("", demos)]
        for name in config.variants:
            rivals[f"{name} + demos"] = [trial.prompt(rivals[name][0].instruction, demos)]
    return trial.compare(rivals)


def tabulate(config: BenchConfig, records: Sequence[TaskRecord]) -> Table:
    pooled = {task: pool_seeds(seeds) for task, seeds in by_task(records).items()}
    names = [column.name for column in records[0].columns]
    means = {name: [fmean(scores[name]) for scores in pooled.values()] for name in names}
    rows: tuple[tuple[Value, ...], ...] = tuple(
        (task, len(scores["none"]), *(means[name][at] for name in names), PAPER_BEST[task])
        for at, (task, scores) in enumerate(pooled.items())
    )
    totals: list[tuple[Value, ...]] = [
        ("interquartile mean", None, *map(interquartile_mean, means.values()), None)
    ]
    if len(pooled) >= FEWEST_TASKS:
        lows, highs = zip(
            *(bootstrap_interval(interquartile_mean, column) for column in means.values()),
            strict=True,
        )
        totals += [("95% from", None, *lows, None), ("95% to", None, *highs, None)]

    notes = [_versus(name, "human", means) for name in config.variants]
    if config.few_shot:
        notes += [_versus(f"{name} + demos", "demos", means) for name in config.variants]
    notes.append(
        f"The paper, on {PAPER_MODEL} and all 24 tasks, has an interquartile mean of 0.810 for APE "
        "and 0.749 for human instructions. Its column is its best instruction of five seeds; "
        "ours are means over seeds."
    )
    paper = paper_column("best APE")
    return Table(
        header=("task", "n", *names, paper),
        rows=rows,
        totals=tuple(totals),
        notes=tuple(notes),
        unit="test score",
        digits=3,
        plotted=("human", *config.variants, paper),
    )


def _gap(ours: Sequence[float], theirs: Sequence[float]) -> float:
    return interquartile_mean(ours) - interquartile_mean(theirs)


def _versus(name: str, rival: str, means: dict[str, list[float]]) -> str:
    ours, theirs = means[name], means[rival]
    interval = ""
    if len(ours) >= FEWEST_TASKS:
        low, high = bootstrap_interval(_gap, ours, theirs)
        interval = f" (95% interval over tasks {low:+z.3f} to {high:+z.3f})"
    wins, ties, losses = tally(ours, theirs, _PAR)
    return (
        f"{name} against {rival}: {_gap(ours, theirs):+z.3f} in the interquartile mean{interval}; "
        f"wins {wins}, ties {ties} (within {_PAR}), losses {losses}."
    )
