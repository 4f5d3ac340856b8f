"""DSPy's MIPROv2 at its light setting, on the shared call and metric. Its demos are chat turns."""

import logging
import os
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from typing import Any

os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")

import dspy
import optuna
from dspy import lm15
from dspy.utils.exceptions import AdapterParseError

from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.requests import Message
from benchmarks.comparison.arena import Arena, Checkpoint
from benchmarks.comparison.lockstep import Account

_TRIES = 4
"""One proposal that cannot be parsed would end the run."""
_FIELDS = ["text", "answer"]

logging.getLogger("dspy").setLevel(logging.ERROR)
optuna.logging.set_verbosity(optuna.logging.ERROR)


class _Proposer:
    def __init__(self, account: Account) -> None:
        self._account, self.fields = account, []

    def complete(self, request: Any) -> Any:
        turns = [Message(message.role, message.text) for message in request.messages]
        chat = (*[Message("system", request.system)] * bool(request.system), *turns)
        [text] = self._account.propose([chat], f"<{self.fields[0]}>", f"</{self.fields[-1]}>")
        reply = lm15.Message.assistant(text)
        return lm15.Response(None, "proposer", reply, "stop", lm15.Usage())


class _Adapter(dspy.XMLAdapter):
    """The task's calls take the shared layout, and the proposer's keep DSPy's own."""

    def __init__(self, arena: Arena, account: Account, proposer: _Proposer) -> None:
        super().__init__(use_json_adapter_fallback=False)
        self._arena, self._account, self._proposer = arena, account, proposer
        self._examples = {example.input: example for example in arena.train}
        self.scores: dict[tuple[str, str], float] = {}

    def __call__(self, lm: Any, lm_kwargs: Any, signature: Any, demos: Any, inputs: Any) -> Any:
        if list(signature.fields) == _FIELDS:
            prompt = _laid_out(self._arena, signature, demos)
            return [{"answer": self._answer(prompt, self._examples[inputs["text"]])}]
        self._proposer.fields = list(signature.output_fields)
        for tries in range(1, _TRIES + 1):
            try:
                return super().__call__(lm, lm_kwargs, signature, demos, inputs)
            except AdapterParseError:
                self._account.unparsable += 1
                if tries == _TRIES:
                    raise
        return None

    def _answer(self, prompt: Prompt, example: Example) -> str:
        arena = self._arena
        if example in arena.validation:  # It will ask for them all, one at a time.
            arena.cells([(prompt, one) for one in arena.validation], backend=self._account.ahead)
        [cell] = arena.cells([(prompt, example)], backend=self._account.target)
        answer = example.output if cell.score >= 1 else cell.output
        self.scores[example.input, answer] = cell.score
        return answer


def run_mipro(arena: Arena, calls: int, account: Account) -> list[Checkpoint]:
    """`calls` has no say: the light setting makes about 600. It has a result only at its end."""
    proposer = _Proposer(account)
    adapter = _Adapter(arena, account, proposer)
    lm = dspy.BaseLM("proposer", engine=proposer, cache=False, num_retries=0)

    def metric(row: Any, prediction: Any, trace: Any = None) -> float:
        score = adapter.scores[row.text, prediction.answer]
        return score if trace is None else score >= 1

    def rows(examples: list[Example]) -> list[Any]:
        return [dspy.Example(text=e.input, answer=e.output).with_inputs("text") for e in examples]

    program = dspy.Predict(dspy.Signature(" -> ".join(_FIELDS), arena.start))
    with (
        dspy.context(lm=lm, adapter=adapter),
        redirect_stdout(StringIO()),
        redirect_stderr(StringIO()),
    ):
        optimiser = dspy.MIPROv2(metric, auto="light", num_threads=1, seed=arena.seed + 1)
        best = optimiser.compile(program, trainset=rows(arena.pool), valset=rows(arena.validation))
    return [Checkpoint(account.tokens, _laid_out(arena, best.signature, best.demos))]


def _laid_out(arena: Arena, signature: Any, demos: Any) -> Prompt:
    shown = [Example(demo["text"], demo["answer"]) for demo in demos]
    return arena.prompt(signature.instructions, shown, "turns")
