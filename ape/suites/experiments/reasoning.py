"""Zero-shot chain of thought: no trigger, two published ones, and the one that APE finds."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from ape.core.statistics import paired_interval
from ape.core.templates import escape
from ape.score.numbers import number_alone
from ape.suites import arithmetic, bbii
from ape.suites.config import BenchConfig
from ape.suites.records import Column, TaskRecord, by_task, pool_seeds
from ape.suites.tables import PAPER_MODEL, Table, Value, paper_column
from ape.suites.task import SuiteTask
from ape.suites.trial import Trial

TASKS = (*arithmetic.TASKS, *bbii.TASKS)
DEFAULT_TASKS = ("multiarith", "gsm8k")

TRIGGERS = {
    "step by step": "Let's think step by step.",
    "work this out": (
        "Let's work this out in a step by step way to be sure we have the right answer."
    ),
}
"""The trigger of Kojima et al., and the one that the APE paper found."""

ANSWER_CALL = {"max_tokens": 32, "stop": []}
"""As in Kojima et al.: the answer is the first number or choice, on whichever line."""

_DIRECT, _BASELINE = "no trigger", "step by step"
_PUBLISHED = {
    "multiarith": (17.7, 78.7, 82.0),
    "gsm8k": (10.4, 40.7, 43.0),
    "svamp": (58.8, 62.1),
    "aqua": (22.4, 33.5),
}
"""Accuracy with no trigger and with each of `TRIGGERS`, where a paper gives it."""


def load_task(name: str) -> SuiteTask:
    """After reasoning, a model answers in a sentence, so a number is read as one."""
    task = arithmetic.load_task(name) if name in arithmetic.TASKS else bbii.load_task(name)
    is_numeric = all(any(number_alone(a) is not None for a in e.answers) for e in task.test)
    return replace(task, metric="number") if is_numeric else task


def answer_trigger(task: SuiteTask) -> str:
    """Kojima's wording, which names the form of the answer."""
    if task.name == "aqua":
        return "\nTherefore, among A through E, the answer is"
    if task.metric == "number":
        return "\nTherefore, the answer (arabic numerals) is"
    if task.labels:
        return f"\nTherefore, the answer ({' or '.join(task.labels)}) is"
    return "\nTherefore, the answer is"


def run(trial: Trial) -> list[Column]:
    config, task = trial.config, trial.task
    ask = config.answer_trigger or answer_trigger(task)
    trial.notes.append(f"the answer trigger is {ask!r}.")
    # A BBII question means little without its task's prompt, so that stays in every column.
    prompt = escape(task.human[0]) if task.human else ""
    shared = config.search_settings()
    one_line = {"stop": list(trial.setup.layout.stop)}
    call = {**(one_line if task.metric == "exact_match" else ANSWER_CALL), **shared.get("call", {})}
    limit = config.model_dump(include={"reasoning_tokens"}, exclude_none=True)
    strategy = {"name": "cot", "answer_trigger": ask, **limit, **shared.get("strategy", {})}

    triggers = dict(TRIGGERS)
    for name, changes in config.variants.items():
        own = {"prompt": prompt, "call": call, "strategy": strategy}
        triggers[name] = trial.search(name, own, changes, is_tested=False)[0].instruction
    texts = list(dict.fromkeys(triggers.values()))
    strategies = [strategy | {"trigger": escape(text)} for text in texts]
    rows = trial.evaluate([prompt], call=call, strategies=strategies)

    direct = ask.strip().removeprefix("Therefore, ")
    start = f"{shared['layout']['reply_start']} {direct[:1].upper()}{direct[1:]}"
    [plain] = trial.evaluate([prompt], call=call, layout={"reply_start": start})
    return [
        Column(_DIRECT, ("",), plain),
        *(Column(name, (text,), rows[texts.index(text)]) for name, text in triggers.items()),
    ]


def tabulate(config: BenchConfig, records: Sequence[TaskRecord]) -> Table:
    rows: list[tuple[Value, ...]] = []
    for task, seeds in by_task(records).items():
        columns = pool_seeds(seeds)
        published = dict(zip((_DIRECT, *TRIGGERS), _PUBLISHED.get(task, ()), strict=False))
        for name, scores in columns.items():
            gain: Sequence[float | None] = (None, None, None)
            if name != _BASELINE:
                gain = [100 * figure for figure in paired_interval(scores, columns[_BASELINE])]
            accuracy = 100 * fmean(scores)
            rows.append((f"{task}: {name}", len(scores), accuracy, *gain, published.get(name)))
    paper = paper_column("accuracy")
    return Table(
        header=("task: trigger", "n", "accuracy", "gain", "95% from", "95% to", paper),
        rows=tuple(rows),
        notes=(
            f'Each gain is over "{TRIGGERS[_BASELINE]}", paired on the same held-out questions.',
            f'"work this out" is the paper\'s "{TRIGGERS["work this out"]}"',
            f"The published figures are for {PAPER_MODEL} on whole arithmetic sets. There are none "
            "for BBII tasks.",
        ),
        unit="accuracy, %",
        digits=1,
        plotted=("accuracy", paper),
    )
