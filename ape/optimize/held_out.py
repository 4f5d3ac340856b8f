"""The held-out test: the winner and the baseline on the same unseen examples."""

from ape.core.errors import RunError
from ape.core.events import OnEvent, Progress
from ape.core.prompts import Prompt
from ape.core.replies import Failure
from ape.core.results import HeldOutTest, Outcome
from ape.optimize.problem import Problem
from ape.optimize.verdict import judge_gain
from ape.score.cells import Cell


def run_held_out_test(
    problem: Problem, winner: Prompt, on_event: OnEvent
) -> tuple[HeldOutTest, tuple[Outcome, ...], bool]:
    """The verdict, each example's outcome, and whether the budget cut the test short."""
    examples, sides = problem.splits.test, list(dict.fromkeys((winner, problem.baseline)))
    # Both sides of an example go together, so that a test cut short still holds whole pairs.
    jobs = [(side, example) for example in examples for side in sides]
    progress = Progress(on_event, f"Held-out test: {len(examples)} examples", len(jobs))
    cells = problem.tester.score(jobs, full=True, advance=progress.advance)
    winners, baselines = cells[:: len(sides)], cells[len(sides) - 1 :: len(sides)]
    if winner != problem.baseline:
        baselines = _let_finish(problem, baselines)
    pairs = zip(examples, winners, baselines, strict=True)
    outcomes = tuple(
        Outcome(example, ours.output, ours.score, ours.finish_reason, theirs.output, theirs.score)
        for example, ours, theirs in pairs
        if isinstance(ours, Cell) and isinstance(theirs, Cell)
    )
    failures = [cell for cell in (*winners, *baselines) if isinstance(cell, Failure)]
    cut_short = any(failure.over_budget for failure in failures)
    if not cut_short and 2 * len(outcomes) < len(examples):
        raise RunError(
            f"Most of the held-out test failed: {failures[-1].reason} "
            "Run the same command again to go on from here."
        )
    test = judge_gain(
        [outcome.score for outcome in outcomes],
        [outcome.baseline_score for outcome in outcomes],
        "your prompt" if problem.baseline.instruction else "the bare input",
        unchanged=winner == problem.baseline,
    )
    figures = {"test_score": test.score, "baseline_score": test.baseline_score, "gain": test.gain}
    progress.end(**{name: value for name, value in figures.items() if value is not None})
    return test, outcomes, cut_short


def _let_finish(problem: Problem, cells: list[Cell | Failure]) -> list[Cell | Failure]:
    """A prompt that reasons before it answers must not lose to a limit that its user never set."""
    cut = [at for at, c in enumerate(cells) if isinstance(c, Cell) and c.finish_reason == "length"]
    if problem.patient_tester is None or not cut:
        return cells
    jobs = [(problem.baseline, problem.splits.test[at]) for at in cut]
    again = problem.patient_tester.score(jobs, full=True, advance=lambda *_: None)
    finished = dict(zip(cut, again, strict=True))
    return [finished.get(at, cell) for at, cell in enumerate(cells)]
