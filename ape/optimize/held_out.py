"""The held-out test: the winner and the baseline on the same unseen examples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from ape.core.errors import RunError
from ape.core.events import Progress
from ape.core.prompts import Prompt
from ape.core.replies import Usage, total_usage
from ape.optimize.problem import Problem
from ape.optimize.spending import Spending
from ape.optimize.verdict import FEWEST_EXAMPLES, judge_gain
from ape.programs.base import Rollout
from ape.programs.constant import ConstantProgram
from ape.results.findings import HeldOutTest, Outcome
from ape.score.objectives import LabelFigures, by_label
from ape.table import ScoreTable, Standing

_FEWEST_IN_A_STEP = 2


def fill_test(
    problem: Problem, table: ScoreTable[Prompt], winner: Prompt, spending: Spending, most: int
) -> tuple[int, Progress]:
    """Have every side answer the first examples: `most`, or as many as the budget turns out to
    cover. Gives their number, and the last stage to end."""
    sides = {
        side: side for side in (winner, problem.baseline, problem.few_shot, spending.static) if side
    }
    size = max(spending.affordable_test(winner, most), min(FEWEST_EXAMPLES, most))
    while True:
        progress = table.fill(
            problem.examiner or problem.tester,
            sides,
            range(size),
            f"Held-out test: {size} examples",
        )
        if problem.few_shot:
            constant = _commonest_answer(problem)
            program, title = ConstantProgram(problem.task), "The commonest answer"
            table.fill(program, {constant: constant}, range(size), title).end()
        larger = spending.affordable_test(winner, most)
        if table.over_budget or larger < min(size + _FEWEST_IN_A_STEP, most) or larger == size:
            return size, progress
        progress.end()
        size = larger


def read_test(
    problem: Problem,
    table: ScoreTable[Prompt],
    winner: Prompt,
    static: Prompt | None,
    size: int,
    look: int,
) -> tuple[HeldOutTest, tuple[Outcome, ...]]:
    baseline = problem.baseline
    shared = table.shared([winner, baseline], range(size))
    if not table.over_budget and 2 * len(shared) < size:
        raise RunError(
            f"Most of the held-out test failed: {table.reason_for_gaps([winner, baseline])}. "
            "Run the same command again to go on from here."
        )
    new, old = (table.standing(side, shared) for side in (winner, baseline))
    ours, theirs = new.rollouts, old.rollouts
    outcomes = tuple(
        Outcome(
            replace(table.examples[at], others=()),
            *(a.output, a.score, a.finish_reason, b.output, b.score, a.steps, b.steps),
        )
        for at, a, b in zip(shared, ours, theirs, strict=True)
    )
    test = judge_gain(
        new.graded,
        old.graded,
        "your prompt" if baseline.instruction else "the bare input",
        objective=problem.objective,
        unchanged=winner == baseline,
        look=look,
        margin=problem.margin,
    )
    rivals = {"best_static": static} if static else {}
    if problem.few_shot:
        rivals |= {"commonest_answer": _commonest_answer(problem), "random_demos": problem.few_shot}
    references = {
        name: standing.score
        for name, prompt in rivals.items()
        for standing in table.standings([prompt], shared)
    }
    return replace(
        test,
        faults=new.faults,
        baseline_faults=old.faults,
        references=references,
        form_gain=_gain(ours, theirs, answered=False),
        content_gain=_gain(ours, theirs, answered=True),
        labels=_by_label(new) if problem.task.labels else {},
        baseline_labels=_by_label(old) if problem.task.labels else {},
        reply_length=_mean_length(ours),
        baseline_reply_length=_mean_length(theirs),
        per_thousand=_per_thousand(ours),
        baseline_per_thousand=_per_thousand(theirs),
    ), outcomes


def _gain(ours: Sequence[Rollout], theirs: Sequence[Rollout], *, answered: bool) -> float | None:
    def has_answer(rollout: Rollout) -> bool:
        return bool(rollout.score) or not rollout.fault

    pairs = zip(ours, theirs, strict=True)
    gains = [a.score - b.score for a, b in pairs if (has_answer(a) and has_answer(b)) == answered]
    return sum(gains) / len(ours) if ours else None


def _mean_length(rollouts: Sequence[Rollout]) -> float | None:
    return fmean(len(one.output) for one in rollouts) if rollouts else None


def _by_label(standing: Standing[Prompt]) -> dict[str, LabelFigures]:
    return dict(sorted(by_label(Counter(one.labels for one in standing.graded)).items()))


def _per_thousand(rollouts: Sequence[Rollout]) -> Usage | None:
    """What a thousand examples cost to answer. A judge and a prompt cache play no part."""
    usages = [one.serving for one in rollouts if one.usage.calls]
    return total_usage(usages).at_list_price * (1000 / len(usages)) if usages else None


def _commonest_answer(problem: Problem) -> Prompt:
    seen = (*problem.splits.pool, *problem.splits.selection)
    answer = Counter(example.output for example in seen).most_common(1)[0][0]
    return Prompt(answer, layout=replace(problem.task.layout, template=""))
