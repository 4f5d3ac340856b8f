"""A search's state in its folder, from which it goes on under another cap.

Under the same cap a search replays itself from the cache. Another cap would take another path,
so then it starts from the latest state here, and all that was paid so far counts as used.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ape.api.run import Run
from ape.backends.ledger import BudgetOptions
from ape.core.errors import InputError
from ape.core.prompts import Prompt
from ape.core.replies import Usage, field_values
from ape.optimize.chains import Chains
from ape.optimize.state import EditLog, SearchState, StageRecord
from ape.programs.base import Rollout, Step
from ape.runs import read_stored
from ape.table import ScoreTable

_StoredRow = list[list[Any]]
"""For each rollout: the example's position, then the values of `_pack`."""
_GROWTH = 1.1
"""Between two saves, so that saving takes time in proportion to the search."""


@dataclass(frozen=True)
class Checkpoint:
    """The stored format of `table-N.json`. Prompts are named by their position in `prompts`."""

    prompts: list[Prompt]
    origins: list[str | None]
    selection: list[_StoredRow]
    test: list[_StoredRow]
    stages: list[tuple[str, int, list[tuple[int, float]], Usage]]
    rounds: dict[str, int]
    size: int
    leaders: list[int]
    """The leader and the best without demos; empty until the first race has ended."""
    chains: Chains | None
    used: Usage
    budget: BudgetOptions
    code: str
    """A digest of the user's code that the scores depend on."""
    edits: dict[str, EditLog] = field(default_factory=dict)
    version: int = 1

    def restore(self, state: SearchState, *, rollouts_only: bool = False) -> None:
        prompts = self.prompts
        for table, rows in ((state.selection, self.selection), (state.test, self.test)):
            for prompt, row in zip(prompts, rows, strict=True):
                table.rows[prompt] = {at: _unpack(values) for at, *values in row}
        if rollouts_only or not self.leaders:
            return
        state.origins = {p: o for p, o in zip(prompts, self.origins, strict=True) if o}
        state.stages = [
            StageRecord(name, examples, [(prompts[at], score) for at, score in scores], usage)
            for name, examples, scores, usage in self.stages
        ]
        state.rounds, state.size = dict(self.rounds), self.size
        state.edits = self.edits
        state.leader, state.plain_leader = prompts[self.leaders[0]], prompts[self.leaders[-1]]


class Checkpoints:
    """Each result has a file of its own, so a kill cannot pair one with another's table."""

    def __init__(self, run: Run, results: int, budget: BudgetOptions, code: str) -> None:
        self._run, self._results, self._budget, self._code = run, results, budget, code
        self._start, self._latest = f"table-{results}.json", f"table-{results}-latest.json"
        self._saved_calls = -1

    def load(self) -> Checkpoint | None:
        """Where this start of the search begins, unless that is the very beginning."""
        start, latest = self._read(self._start, self._results > 0), self._read(self._latest)
        if start and start.leaders and start.code != self._code:
            raise InputError(
                f"The code of your program, metric or verifier has changed since "
                f"{self._run.folder} was scored. Name another folder with --out; "
                "cached replies are still reused."
            )
        if latest is None or latest.code != self._code:
            return start
        if latest.budget == self._budget:
            self._saved_calls = latest.used.calls
            return start
        start = replace(latest, used=self._run.ledger.useful)
        self._run.write_json(self._start, start, indent=None)
        return start

    def save_progress(self, state: SearchState, chains: Chains | None) -> None:
        used = self._run.ledger.used
        if used.calls > _GROWTH * self._saved_calls:
            self._write(self._latest, state, chains, used)
            self._saved_calls = used.calls

    def save_end(self, state: SearchState, chains: Chains | None) -> None:
        self._write(f"table-{self._results + 1}.json", state, chains, self._run.ledger.useful)

    def remove_earlier(self) -> None:
        self._run.remove(self._start)
        self._run.remove(self._latest)

    def _read(self, name: str, required: bool = False) -> Checkpoint | None:
        folder = self._run.folder
        if folder is None or not (required or (folder / name).exists()):
            return None
        try:
            return TypeAdapter(Checkpoint).validate_python(read_stored(folder, "search", name))
        except ValidationError, InputError:
            raise InputError(
                f"{folder / name} is missing or damaged, so this search cannot go on. "
                "Name another folder with --out; cached replies are still reused."
            ) from None

    def _write(self, name: str, state: SearchState, chains: Chains | None, used: Usage) -> None:
        prompts = list(dict.fromkeys([*state.origins, *state.test.rows]))
        places = {prompt: at for at, prompt in enumerate(prompts)}

        def rows(table: ScoreTable[Prompt]) -> list[_StoredRow]:
            return [[[at, *_pack(one)] for at, one in table.rows[p].items()] for p in prompts]

        checkpoint = Checkpoint(
            prompts,
            [state.origins.get(prompt) for prompt in prompts],
            rows(state.selection),
            rows(state.test),
            [
                (s.name, s.examples, [(places[p], x) for p, x in s.scores], s.usage)
                for s in state.stages
            ],
            state.rounds,
            state.size,
            [places[prompt] for prompt in (state.leader, state.plain_leader) if prompt],
            chains,
            used,
            self._budget,
            self._code,
            state.edits,
        )
        self._run.write_json(name, checkpoint, indent=None)


def _pack(rollout: Rollout) -> list[Any]:
    return [
        *(rollout.score, rollout.logprob, rollout.output, rollout.finish_reason),
        *(rollout.feedback, rollout.max_tokens, rollout.fault, rollout.answer),
        [[step.name, step.inputs, step.output] for step in rollout.steps],
        *field_values(rollout.usage).values(),
        *(field_values(rollout.grading).values() if rollout.grading.calls else ()),
    ]


def _unpack(values: list[Any]) -> Rollout:
    score, logprob, output, finish, feedback, limit, fault, answer, trace, *usage = values
    logprob = None if logprob is None else float(logprob)  # An infinity is stored as text.
    whole, grading = Usage(*usage[:5]), Usage(*usage[5:])
    steps = tuple(Step(name, tuple(map(tuple, inputs)), reply) for name, inputs, reply in trace)
    return Rollout(
        float(score), output, finish, logprob, feedback, whole, limit, fault, grading, answer, steps
    )
