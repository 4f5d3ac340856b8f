"""CAPO (promptolution) with its default operators and test, on the shared layout and metric."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from promptolution.llms.base_llm import BaseLLM
from promptolution.optimizers import CAPO
from promptolution.predictors.base_predictor import BasePredictor
from promptolution.tasks.base_task import BaseTask
from promptolution.utils.callbacks import BaseCallback
from promptolution.utils.prompt_creation import create_prompts_from_samples

from ape.core.errors import RunError
from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.score.answers import extract_answer
from benchmarks.comparison.arena import Arena, Checkpoint
from benchmarks.comparison.lockstep import Account

POPULATION, BLOCK, GENERATIONS = 4, 10, 3
"""With its usual 10 prompts and blocks of 30, its first block would take half of the calls."""


class _Proposer(BaseLLM):
    def __init__(self, account: Account) -> None:
        super().__init__()
        self._account = account

    def _get_response(self, prompts: list[str], system_prompts: list[str]) -> list[str]:
        return self._account.propose_between(prompts, "<prompt>", "</prompt>")


class _Predictor(BasePredictor):
    def __init__(self, arena: Arena, account: Account) -> None:
        super().__init__(_Proposer(account))  # CAPO only asks it for a tokeniser.
        self._arena, self._account = arena, account
        self.examples = {e.input: e for e in arena.train}
        self.prompts: dict[str, Prompt] = {}
        """By CAPO's rendering. Any other text is a bare instruction, run to write its demos."""

    def predict(self, prompts: Any, xs: Any, system_prompts: Any = None) -> Any:
        jobs = [
            (self.prompts.get(text) or self._arena.prompt(text), self.examples[x])
            for text, x in zip(prompts, xs, strict=True)
        ]
        outputs = [c.output for c in self._arena.cells(jobs, backend=self._account.target)]
        return self._extract_preds(outputs), [f"{x}\n{y}" for x, y in zip(xs, outputs, strict=True)]

    def _extract_preds(self, preds: list[str]) -> list[str]:
        return [extract_answer(text, self._arena.task.multiline) for text in preds]


class _Task(BaseTask):
    def __init__(self, arena: Arena, predictor: _Predictor, about: str) -> None:
        rows = _frame(arena.validation)
        super().__init__(rows, "x", "y", about, BLOCK, "sequential_block", arena.seed)
        self._arena, self._predictor = arena, predictor

    def evaluate(self, prompts: Any, *args: Any, **options: Any) -> Any:
        self._predictor.prompts |= {str(p): _laid_out(self._arena, p) for p in prompts}
        return super().evaluate(prompts, *args, **options)

    def _evaluate(self, xs: list[str], ys: list[str], preds: list[str]) -> Any:
        pairs = [(pred, self._predictor.examples[x]) for x, pred in zip(xs, preds, strict=True)]
        return np.array([grade.score for grade in self._arena.task.metric.grade(pairs)], float)


def run_capo(arena: Arena, calls: int, account: Account) -> list[Checkpoint]:
    random.seed(arena.seed)
    np.random.seed(arena.seed)
    start, checkpoints = arena.start, []

    def is_done() -> bool:
        return account.target.calls >= calls and len(checkpoints) >= GENERATIONS

    class UntilSpent(BaseCallback):
        def on_step_end(self, optimizer: Any) -> bool:
            checkpoints.append(Checkpoint(account.tokens, _laid_out(arena, optimizer.prompts[0])))
            return not is_done()

    predictor, proposer = _Predictor(arena, account), _Proposer(account)
    task = _Task(arena, predictor, start)
    # CAPO needs several first prompts, and its own operators never see an example.
    induced = create_prompts_from_samples(
        task, proposer, task_description=start, n_prompts=POPULATION - 1
    )
    CAPO(
        predictor,
        task,
        proposer,
        initial_prompts=[start, *induced],
        max_n_blocks_eval=task.n_blocks,
        df_few_shots=_frame(arena.pool),
        callbacks=[UntilSpent()],
    ).optimize(n_steps=calls)
    if not is_done():  # It logs an exception, and returns as if all were well.
        raise RunError(f"CAPO failed on {arena.name}, seed {arena.seed}.")
    return checkpoints


def _laid_out(arena: Arena, prompt: Any) -> Prompt:
    shots = (shot.removeprefix("Input:\n").rpartition("\nOutput:\n") for shot in prompt.few_shots)
    return arena.prompt(prompt.instruction, [Example(x, y) for x, _, y in shots])


def _frame(examples: Sequence[Example]) -> pd.DataFrame:
    return pd.DataFrame([(e.input, e.output) for e in examples], columns=["x", "y"])
