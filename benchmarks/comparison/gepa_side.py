"""GEPA at its default settings, on the shared layout and metric."""

from typing import Any

import gepa
from gepa.adapters.default_adapter.default_adapter import (
    ContainsAnswerEvaluator,
    DefaultAdapter,
    EvaluationResult,
)

from ape.core.examples import Example
from benchmarks.comparison.arena import Arena, Checkpoint
from benchmarks.comparison.lockstep import Account


class _Adapter(DefaultAdapter):
    """GEPA's own adapter, answering from cells that were scored in one batch."""

    def __init__(self, arena: Arena, account: Account) -> None:
        super().__init__(lambda _: self._cells[0].output, self._grade)
        self._arena, self._account = arena, account

    def evaluate(self, batch: Any, candidate: Any, capture_traces: bool = False) -> Any:
        prompt = self._arena.prompt(candidate["instruction"])
        jobs = [(prompt, row["example"]) for row in batch]
        self._cells = self._arena.cells(jobs, full=capture_traces, backend=self._account.target)
        return super().evaluate(batch, candidate, capture_traces)

    def _grade(self, row: Any, _: str) -> EvaluationResult:
        """The task's score, with the feedback in GEPA's words."""
        score = self._cells.pop(0).score
        stock = ContainsAnswerEvaluator()(row, row["answer"] if score >= 1 else "")
        return EvaluationResult(score, stock.feedback)


class _Silent:
    def log(self, message: str) -> None:
        pass


def run_gepa(arena: Arena, calls: int, account: Account) -> list[Checkpoint]:
    checkpoints = []

    def is_spent(state: Any) -> bool:
        scores = state.program_full_scores_val_set
        best = state.program_candidates[scores.index(max(scores))]
        checkpoints.append(Checkpoint(account.tokens, arena.prompt(best["instruction"])))
        return account.target.calls >= calls

    gepa.optimize(
        seed_candidate={"instruction": arena.start},
        trainset=list(map(_row, arena.pool)),
        valset=list(map(_row, arena.validation)),
        adapter=_Adapter(arena, account),
        reflection_lm=lambda question: account.propose_between([question], "```\n", "```")[0],
        stop_callbacks=is_spent,
        logger=_Silent(),
        seed=arena.seed,
    )
    return checkpoints


def _row(example: Example) -> dict[str, Any]:
    return {
        "input": example.input,
        "answer": example.output,
        "additional_context": {},
        "example": example,
    }
